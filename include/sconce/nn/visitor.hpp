#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <ranges>
#include <sconce/core/block_label.hpp>
#include <sconce/ndarray/ndlist.hpp>
#include <sconce/nn/parameter.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace sconce {

class Visitor;

namespace detail {

/// The base of library blocks, which learn their dotted path in order to name it in errors.
class Labelled {
 protected:
  explicit Labelled(std::string_view kind) : label_{kind} {}
  [[nodiscard]] const BlockLabel& label() const { return label_; }

 private:
  friend Visitor;
  friend const BlockLabel& label_of(const Labelled& block) { return block.label_; }
  BlockLabel label_;
};

inline std::string child_path(std::string_view parent, std::string_view name) {
  return parent.empty() || name.empty() ? text(parent, name) : text(parent, '.', name);
}

}  // namespace detail

/// Receives a block's one listing of its members: `v("hidden", hidden)`. The listing drives
/// names, saving, moving between devices and training.
class Visitor {
 public:
  /// What the library does with a listing. Each gets full dotted names, and may be left empty.
  struct Actions {
    std::function<void(const std::string& name, Parameter&)> on_parameter{};
    std::function<void(const std::string& follower, const std::string& leader)> on_tie{};
    std::function<void(const std::string& name, const std::type_info&, void* block)> on_block{};
  };

  explicit Visitor(Actions actions) : actions_{std::move(actions)} {}

  /// Makes the parameter `follower` use the values of `leader`, so that they train as one. Both
  /// are dotted names within this block: `v.tie("output.weight", "embedding.weight")`.
  void tie(std::string_view follower, std::string_view leader) const {
    if (actions_.on_tie)
      actions_.on_tie(detail::child_path(path_, follower), detail::child_path(path_, leader));
  }

  /// Lists a `Parameter`, a block, a `std::optional` of one, or a range of them (as `name.0`, ...).
  template <class Member>
  void operator()(std::string_view name, Member& member) {
    static_assert(!std::is_const_v<Member>,
                  "sconce: visit(Visitor&) and the members it lists cannot be const");
    static_assert(!Arrays<Member>,
                  "sconce: an array cannot be listed in visit; make it a Parameter");
    std::string parent = std::exchange(path_, detail::child_path(path_, name));
    enter(member);
    path_ = std::move(parent);
  }

 private:
  // Not const, or the template below would be the better match.
  void enter(Parameter& parameter) {  // NOLINT(readability-make-member-function-const)
    if (actions_.on_parameter) actions_.on_parameter(path_, parameter);
  }

  template <class Member>
  void enter(std::optional<Member>& member) {
    if (member) enter(*member);
  }

  template <class Member>
  void enter(Member& member) {
    if (actions_.on_block) actions_.on_block(path_, typeid(Member), &member);
    if constexpr (std::derived_from<Member, detail::Labelled>) member.label_.path = path_;
    if constexpr (requires { member.visit(*this); }) {
      member.visit(*this);
    } else if constexpr (std::ranges::range<Member>) {
      std::size_t index = 0;
      for (auto& element : member) (*this)(std::to_string(index++), element);
    }
  }

  Actions actions_;
  std::string path_;
};

}  // namespace sconce
