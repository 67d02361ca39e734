/* Internal: ownership of a C object. */
#ifndef TWILL_CXX_OWNED_HPP
#define TWILL_CXX_OWNED_HPP

#include <memory>

#include <twill/cxx/error.hpp>

namespace twill::detail
{

template <auto Free> struct freer {
    template <typename Object> void operator()(Object *object) const noexcept
    {
        Free(object);
    }
};

template <typename Object, auto Free> using owned = std::unique_ptr<Object, freer<Free>>;

/* Calls a C function that stores a new object through its first argument. */
template <typename Object, typename... Parameters, typename... Arguments>
Object *create(int (*function)(Object **, Parameters...), Arguments... arguments)
{
    Object *object = nullptr;
    check(function(&object, arguments...));
    return object;
}

} // namespace twill::detail

#endif
