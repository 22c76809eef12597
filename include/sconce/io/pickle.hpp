#pragma once

// Reads a Python pickle as data. Where Python would import a name or call it, this only notes the
// name and its arguments. LibTorch's unpickler takes neither an OrderedDict nor a foreign class.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <sconce/io/byte_reader.hpp>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sconce::detail {

struct PickleValue {
  enum class Kind : std::uint8_t {
    other,  ///< None, a float, or a huge number.
    integer,
    text,
    sequence,
    dict,       ///< Keys and values take turns in `items`.
    global,     ///< `words` is its name, and `module` its module's.
    call,       ///< The function, and then the sequence of its arguments.
    reference,  ///< One item, which tells the pickle's user where the value is kept.
  };

  Kind kind = Kind::other;
  std::int64_t integer = 0;
  std::string_view words{};
  std::string_view module{};
  /// They may lead in circles.
  std::vector<const PickleValue*> items{};

  /// Throws unless this is of `wanted` kind.
  [[nodiscard]] const PickleValue& as(Kind wanted) const {
    if (kind != wanted)
      fail("expected what torch.save writes, got a pickle with a value of another kind");
    return *this;
  }
  const PickleValue& operator[](std::size_t i) const {
    if (i >= items.size())
      fail("expected what torch.save writes, got a pickle with too few values");
    return *items[i];
  }
};

/// Owns the values of one or more pickles, which point into the bytes that they came from.
class Unpickler {
 public:
  /// Reads one pickle from the front of `input`.
  const PickleValue& read(ByteReader& input) {
    stack_.clear(), marks_.clear(), memo_.clear();
    for (char code = input.take(1)[0]; code != '.'; code = input.take(1)[0]) {
      constexpr std::int64_t most_steps = 5'000'000;
      if (++steps_ > most_steps)
        fail("expected a pickle of at most ", most_steps, " steps, got more");
      if (!make_scalar(code, input) && !make_container(code) && !make_object(code, input) &&
          !arrange(code, input))
        fail("expected a pickle of protocol 2 to 5, got the opcode ",
             +static_cast<std::uint8_t>(code));
    }
    return *pop();
  }

  /// Those of all the pickles so far, also where nothing leads to them.
  [[nodiscard]] const std::vector<const PickleValue*>& references() const { return references_; }

 private:
  using Kind = PickleValue::Kind;
  using Items = std::vector<const PickleValue*>;

  bool push(PickleValue value) {
    stack_.push_back(&values_.emplace_back(std::move(value)));
    return true;
  }

  PickleValue*& top() {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back()))
      fail("expected a whole pickle, got one that lacks a value");
    return stack_.back();
  }

  PickleValue* pop() {
    PickleValue* value = top();
    stack_.pop_back();
    return value;
  }

  Items pop(std::size_t count) {
    Items items(count);
    while (count > 0) items[--count] = pop();
    return items;
  }

  Items pop_marked() {
    if (marks_.empty()) fail("expected a whole pickle, got one that lacks a mark");
    Items items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  bool push_integer(std::string_view bytes, bool is_signed) {
    if (bytes.size() > 8) return push({});
    const auto unused =
        static_cast<unsigned>(is_signed && !bytes.empty() ? 64 - 8 * bytes.size() : 0);
    const auto bits = static_cast<std::uint64_t>(ByteReader{bytes}.number(std::ssize(bytes)));
    return push({Kind::integer,
                 static_cast<std::int64_t>(bits << unused) >> unused});  // NOLINT(*-signed-bitwise)
  }

  bool make_scalar(char code, ByteReader& input) {
    switch (code) {
      case 'N': return push({});
      case 'G': return input.take(8), push({});
      case '\x88': return push({Kind::integer, 1});
      case '\x89': return push({Kind::integer, 0});
      case 'K': return push_integer(input.take(1), false);
      case 'M': return push_integer(input.take(2), false);
      case 'J': return push_integer(input.take(4), true);
      case '\x8A': return push_integer(input.counted(1), true);
      case '\x8B': return push_integer(input.counted(4), true);
      case 'U':
      case 'C':
      case '\x8C': return push({.kind = Kind::text, .words = input.counted(1)});
      case 'T':
      case 'B':
      case 'X': return push({.kind = Kind::text, .words = input.counted(4)});
      case '\x8D':
      case '\x8E':
      case '\x96': return push({.kind = Kind::text, .words = input.counted(8)});
      default: return false;
    }
  }

  /// What an object of another class is given does not matter.
  bool extend(Kind kind, const Items& items) {
    PickleValue& target = *top();
    if (target.kind == kind) target.items.insert(target.items.end(), items.begin(), items.end());
    return true;
  }

  bool make_container(char code) {
    switch (code) {
      case ')':
      case ']':
      case '\x8F': return push({Kind::sequence});
      case '}': return push({Kind::dict});
      case '\x85':
      case '\x86':
      case '\x87': return push({.kind = Kind::sequence, .items = pop(code - '\x84')});
      case 't':
      case '\x91': return push({.kind = Kind::sequence, .items = pop_marked()});
      case 'a': return extend(Kind::sequence, pop(1));
      case 'e':
      case '\x90': return extend(Kind::sequence, pop_marked());
      case 's': return extend(Kind::dict, pop(2));
      case 'u': return extend(Kind::dict, pop_marked());
      default: return false;
    }
  }

  bool call(Items parts) {
    const PickleValue& function = *parts[0];
    if (function.module != "collections" ||
        (function.words != "OrderedDict" && function.words != "defaultdict"))
      return push({.kind = Kind::call, .items = std::move(parts)});
    // Python 2 gave the pairs as an argument.
    PickleValue dict{Kind::dict};
    if (!parts[1]->items.empty()) {
      steps_ += std::ssize((*parts[1])[0].items);
      for (const PickleValue* pair : (*parts[1])[0].items)
        dict.items.insert(dict.items.end(), {&(*pair)[0], &(*pair)[1]});
    }
    return push(std::move(dict));
  }

  bool make_object(char code, ByteReader& input) {
    switch (code) {
      case 'c': {
        const std::string_view module = input.line();
        return push({.kind = Kind::global, .words = input.line(), .module = module});
      }
      case '\x93': {
        const Items names = pop(2);
        return push({.kind = Kind::global, .words = names[1]->words, .module = names[0]->words});
      }
      case 'R':
      case '\x81': return call(pop(2));
      case '\x92': return call(pop(3));
      case 'Q':
        push({.kind = Kind::reference, .items = pop(1)});
        references_.push_back(top());
        return true;
      case 'b': return pop() != nullptr;  // An object's attributes.
      default: return false;
    }
  }

  bool arrange(char code, ByteReader& input) {
    switch (code) {
      case '\x80': input.take(1); break;
      case '\x95': input.take(8); break;
      case '(': marks_.push_back(stack_.size()); break;
      case '0': pop(); break;
      case '1': pop_marked(); break;
      case 'q':
      case 'r': memo_[input.number(code == 'q' ? 1 : 4)] = top(); break;
      case '\x94': memo_[std::ssize(memo_)] = top(); break;
      case 'h':
      case 'j': {
        const auto found = memo_.find(input.number(code == 'h' ? 1 : 4));
        if (found == memo_.end())
          fail("expected a whole pickle, got one that names an unknown value");
        stack_.push_back(found->second);
        break;
      }
      default: return false;
    }
    return true;
  }

  std::deque<PickleValue> values_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::int64_t, PickleValue*> memo_;
  Items references_;
  std::int64_t steps_ = 0;
};

}  // namespace sconce::detail
