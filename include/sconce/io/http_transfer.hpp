#pragma once

#include <curl/curl.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <sconce/io/atomic_file.hpp>
#include <string>

namespace sconce::detail {

/// One attempt to append the rest of what is at a URL to a file.
class HttpTransfer {
 public:
  enum class Outcome : std::uint8_t {
    complete,
    interrupted,
    cannot_resume,
    not_available,
    refused
  };
  /// Takes the bytes in the file, and those expected, or 0.
  using Report = std::function<void(std::int64_t, std::int64_t)>;

  HttpTransfer(const std::string& url, const std::string& token, const std::filesystem::path& file,
               std::int64_t most_bytes, Report report)
      : path_{file},
        file_{std::fopen(file.c_str(), "abe")},
        most_bytes_{most_bytes},
        report_{std::move(report)} {
    if (!file_) fail(path_.string(), ": cannot write: ", last_system_error());
    if (!curl_) fail("download: libcurl could not start");
    start_ = size_ = static_cast<std::int64_t>(std::filesystem::file_size(file));
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("http://") ? "http,https" : "https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 60L);
    set(CURLOPT_USERAGENT, "sconce");
    set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(start_));
    set(CURLOPT_ERRORBUFFER, message_.data());
    set(CURLOPT_WRITEFUNCTION, &receive);
    set(CURLOPT_WRITEDATA, this);
    if (!token.empty()) {
      // libcurl keeps it from any other scheme, host or port.
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
    // The variables that the curl program reads, for a company's own certificates.
    for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const auto bundle = system::environment(name)) set(CURLOPT_CAINFO, bundle->c_str());
    }
  }
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;
  ~HttpTransfer() = default;

  /// Throws only if the file cannot be written.
  Outcome run() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (!write_error_.empty() || !system::flush_to_disk(file_.get()))
      fail(path_.string(),
           ": cannot write: ", write_error_.empty() ? last_system_error() : write_error_);
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (cause_.empty()) cause_ = message_[0] != '\0' ? message_.data() : curl_easy_strerror(code);
    if (start_ > 0 && (code == CURLE_RANGE_ERROR || status == 416)) return Outcome::cannot_resume;
    switch (code) {
      case CURLE_OK: return Outcome::complete;
      case CURLE_HTTP_RETURNED_ERROR:
        if (status == 401 || status == 403 || status == 404) return Outcome::not_available;
        return status >= 500 || status == 408 || status == 429 ? Outcome::interrupted
                                                               : Outcome::refused;
      case CURLE_PARTIAL_FILE:
      case CURLE_OPERATION_TIMEDOUT:
      case CURLE_GOT_NOTHING:
      case CURLE_SEND_ERROR:
      case CURLE_RECV_ERROR:
      case CURLE_HTTP2:
      case CURLE_HTTP2_STREAM: return Outcome::interrupted;
      default: return Outcome::refused;
    }
  }

  [[nodiscard]] const std::string& cause() const { return cause_; }
  [[nodiscard]] bool resumed() const { return start_ > 0; }
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  void set(CURLoption option, auto value) {
    const CURLcode code = curl_easy_setopt(curl_.get(), option, value);
    if (code != CURLE_OK) fail("download: libcurl: ", curl_easy_strerror(code));
  }

  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t bytes,
                             void* transfer) noexcept {  // NOLINT(*-exception-escape)
    auto& self = *static_cast<HttpTransfer*>(transfer);
    curl_off_t length = -1;
    curl_easy_getinfo(self.curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    self.size_ += static_cast<std::int64_t>(bytes);
    if (self.size_ > self.most_bytes_ || length > self.most_bytes_ - self.start_) {
      self.cause_ = text("expected at most ", self.most_bytes_, " bytes, got more");
      return 0;
    }
    if (std::fwrite(data, 1, bytes, self.file_.get()) != bytes) {
      self.write_error_ = last_system_error();
      return 0;
    }
    self.report_(self.size_, length < 0 ? 0 : self.start_ + length);
    return bytes;
  }

  std::array<char, CURL_ERROR_SIZE> message_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), &curl_easy_cleanup};
  std::filesystem::path path_;
  File file_;
  std::int64_t most_bytes_;
  Report report_;
  std::int64_t start_ = 0;
  std::int64_t size_ = 0;
  std::string cause_;
  std::string write_error_;
};

}  // namespace sconce::detail
