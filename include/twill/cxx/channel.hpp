/* Typed channels. */
#ifndef TWILL_CXX_CHANNEL_HPP
#define TWILL_CXX_CHANNEL_HPP

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <twill/chan.h>
#include <twill/cxx/box.hpp>
#include <twill/cxx/owned.hpp>
#include <twill/cxx/time.hpp>

namespace twill
{

/**
 * A bounded queue of T. A send that fails leaves the value with the caller, and destruction
 * destroys the values that are left.
 *
 * A trivially copyable T is the C channel's item. Any other travels as a `T *` from `new`.
 */
template <typename T> class channel
{
    static constexpr bool is_direct = std::is_trivially_copyable_v<T>;
    static constexpr bool moves_safely =
        std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T>;
    static_assert(is_direct || moves_safely || std::is_copy_constructible_v<T>,
                  "a failed send could not give this type back: put it in a std::unique_ptr");

  public:
    /** A value or nothing. Where a move could throw and lose it, the value stays on the heap. */
    using received = std::conditional_t<std::is_nothrow_move_constructible_v<T>, std::optional<T>,
                                        std::unique_ptr<T>>;

    /** A capacity of 0 makes a rendezvous. */
    explicit channel(std::size_t capacity = 0)
        : handle_(detail::create(twill_chan_new, is_direct ? sizeof(T) : sizeof(void *), capacity))
    {
    }

    /** Waits for room. Returns false if the channel is closed. */
    [[nodiscard]] bool send(const T &value, deadline until = forever) const
    {
        return detail::succeeded(copy_in(value, until), -EPIPE);
    }
    [[nodiscard]] bool send(T &&value, deadline until = forever) const
    {
        return detail::succeeded(move_in(value, until), -EPIPE);
    }

    /** Returns false if the channel is full or closed. */
    [[nodiscard]] bool try_send(const T &value) const
    {
        return copy_in(value, nowait) == 0;
    }
    [[nodiscard]] bool try_send(T &&value) const
    {
        return move_in(value, nowait) == 0;
    }

    /** Waits for a value. Returns nothing once the channel is closed and empty. */
    [[nodiscard]] received recv(deadline until = forever) const
    {
        slot taken;
        const int result = twill_chan_recv(native_handle(), &taken, until.native_handle());
        return detail::succeeded(result, -EPIPE) ? unpack(taken) : received();
    }

    /** Returns nothing if the channel is empty. */
    [[nodiscard]] received try_recv() const
    {
        slot taken;
        return twill_chan_recv(native_handle(), &taken, TWILL_NOWAIT) == 0 ? unpack(taken)
                                                                           : received();
    }

    /** It may be called again. */
    void close() const noexcept
    {
        twill_chan_close(native_handle());
    }

    [[nodiscard]] bool is_closed() const noexcept
    {
        return twill_chan_is_closed(native_handle());
    }
    [[nodiscard]] std::size_t size() const noexcept
    {
        return twill_chan_length(native_handle());
    }
    [[nodiscard]] std::size_t capacity() const noexcept
    {
        return twill_chan_capacity(native_handle());
    }
    [[nodiscard]] twill_chan *native_handle() const noexcept
    {
        return handle_.get();
    }

  private:
    // Room for an item, whether or not T has a default constructor.
    union slot {
        slot() noexcept
        {
        }
        std::conditional_t<is_direct, T, T *> item;
    };

    static received unpack(slot &taken) noexcept
    {
        if constexpr (is_direct) {
            return std::move(taken.item);
        } else {
            detail::box<T> box(taken.item);
            if constexpr (std::is_nothrow_move_constructible_v<T>)
                return received(std::in_place, std::move(*box));
            else
                return received(box.release());
        }
    }

    // The box becomes the channel's only if it is sent.
    int send_box(detail::box<T> &box, deadline until) const noexcept
    {
        T *const item = box.release();
        const int result = twill_chan_send(native_handle(), &item, until.native_handle());
        if (result != 0)
            box.reset(item);
        return result;
    }

    [[nodiscard]] int copy_in(const T &value, deadline until) const
    {
        if constexpr (is_direct) {
            return twill_chan_send(native_handle(), std::addressof(value), until.native_handle());
        } else {
            auto box = detail::make_box<T>(native_handle(), value);
            return send_box(box, until);
        }
    }

    int move_in(T &value, deadline until) const
    {
        if constexpr (is_direct || !moves_safely) {
            return copy_in(value, until);
        } else {
            auto box = detail::make_box<T>(native_handle(), std::move(value));
            const int result = send_box(box, until);
            if (box)
                value = std::move(*box);
            return result;
        }
    }

    static void destroy(twill_chan *handle) noexcept
    {
        if constexpr (!is_direct) {
            for (T *item = nullptr; twill_chan_recv(handle, &item, TWILL_NOWAIT) == 0;)
                detail::delete_box(item);
        }
        twill_chan_free(handle);
    }

    detail::owned<twill_chan, destroy> handle_;
};

} // namespace twill

#endif
