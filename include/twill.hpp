/*
 * twill for C++17: owning types over the C interface. docs/cxx.md is the manual.
 *
 *  - Failure is an exception derived from twill::error. An end of input is an ordinary result.
 *  - A call that can wait takes a twill::deadline last, which by default never comes.
 *  - Options are those of the C interface, and native_handle() gives the C object.
 */
#ifndef TWILL_HPP
#define TWILL_HPP

#include <twill.h>

#include <twill/cxx/channel.hpp>
#include <twill/cxx/error.hpp>
#include <twill/cxx/fiber.hpp>
#include <twill/cxx/io.hpp>
#include <twill/cxx/locks.hpp>
#include <twill/cxx/parallel.hpp>
#include <twill/cxx/process.hpp>
#include <twill/cxx/runtime.hpp>
#include <twill/cxx/scope.hpp>
#include <twill/cxx/time.hpp>

#endif
