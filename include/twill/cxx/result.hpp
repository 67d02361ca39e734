/* Internal: the type in which a function's result goes from one fiber to another. */
#ifndef TWILL_CXX_RESULT_HPP
#define TWILL_CXX_RESULT_HPP

#include <type_traits>

namespace twill::detail
{

/* A reference might be to a capture, which ends with the fiber. So its object is copied. */
template <typename Returned> struct carried {
    using type = std::decay_t<Returned>;
    static_assert(!std::is_reference_v<Returned> ||
                      (std::is_constructible_v<type, Returned> &&
                       (!std::is_polymorphic_v<type> || std::is_final_v<type>)),
                  "the object that this reference names cannot be copied whole: return a pointer");
};

template <typename Fn> using result_of = typename carried<std::invoke_result_t<Fn>>::type;

} // namespace twill::detail

#endif
