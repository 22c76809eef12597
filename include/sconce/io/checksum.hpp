#pragma once

#include <openssl/evp.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <iomanip>
#include <memory>
#include <sconce/io/atomic_file.hpp>
#include <string>
#include <vector>

namespace sconce::detail {

/// The file's hash in hexadecimal, by an algorithm that OpenSSL knows.
inline std::string checksum_of(const std::filesystem::path& path, const std::string& algorithm) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash{EVP_MD_CTX_new(),
                                                                     &EVP_MD_CTX_free};
  if (!hash || EVP_DigestInit_ex(hash.get(), EVP_get_digestbyname(algorithm.c_str()), nullptr) != 1)
    fail("download: expected OpenSSL to offer ", algorithm, ", got a refusal");
  const File file{std::fopen(path.c_str(), "rb")};
  std::vector<char> block(1U << 18);
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    EVP_DigestUpdate(hash.get(), block.data(),
                     std::fread(block.data(), 1, block.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0)
    fail(path.string(), ": cannot read: ", last_system_error());

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(hash.get(), digest.data(), &size);
  std::string hex;
  for (unsigned i = 0; i < size; ++i)
    hex += text(std::hex, std::setfill('0'), std::setw(2), +digest[i]);
  return hex;
}

}  // namespace sconce::detail
