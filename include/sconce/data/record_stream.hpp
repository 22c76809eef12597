#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <range/v3/view/facade.hpp>
#include <type_traits>
#include <utility>

namespace sconce {

/// Records that are read one after another, from the start for each pass. `open()` gives a function
/// that returns the next one, or `std::nullopt` at the end.
template <class Item>
class RecordStream : public ranges::view_facade<RecordStream<Item>, ranges::unknown> {
 public:
  RecordStream() = default;

  template <std::invocable Open>
  explicit RecordStream(Open open)
      : open_{[open = std::move(open)]() -> Next {
          // Shared, as a reader that owns a file cannot be copied.
          return [next = std::make_shared<std::invoke_result_t<const Open&>>(open())] {
            return (*next)();
          };
        }} {}

 private:
  friend ranges::range_access;
  using Next = std::function<std::optional<Item>()>;

  struct Cursor {
    using single_pass = std::true_type;

    Next pull{};
    std::shared_ptr<std::optional<Item>> item{};

    [[nodiscard]] const Item& read() const { return item->value(); }  // NOLINT(*-optional-access)
    void next() const { *item = pull(); }
    [[nodiscard]] bool equal(ranges::default_sentinel_t /*end*/) const { return !item || !*item; }
  };

  [[nodiscard]] Cursor begin_cursor() const {
    if (!open_) return {};
    Cursor cursor{open_(), std::make_shared<std::optional<Item>>()};
    cursor.next();
    return cursor;
  }

  std::function<Next()> open_;
};

template <std::invocable Open>
RecordStream(Open)
    -> RecordStream<typename std::invoke_result_t<std::invoke_result_t<Open>&>::value_type>;

}  // namespace sconce
