/* I/O handles and buffered streams that close themselves. */
#ifndef TWILL_CXX_IO_HPP
#define TWILL_CXX_IO_HPP

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <twill/cxx/owned.hpp>
#include <twill/cxx/time.hpp>
#include <twill/io.h>
#include <twill/net.h>
#include <twill/stream.h>

namespace twill
{

/** Owns a socket, pipe, terminal, file or layer over one. */
class io
{
  public:
    io() noexcept = default;

    /** Takes over a handle that a C call has made. */
    explicit io(twill_io *handle) noexcept : handle_(handle)
    {
    }

    /** Reads at least one byte and at most n. Returns the count, which is 0 at the end. */
    [[nodiscard]] std::size_t read(void *buffer, std::size_t n, deadline until = forever) const
    {
        return static_cast<std::size_t>(
            check(twill_read(native_handle(), buffer, n, until.native_handle())));
    }

    /** Writes every byte. If it throws, some may have been written. */
    void write(std::string_view bytes, deadline until = forever) const
    {
        do {
            const ssize_t count =
                twill_write(native_handle(), bytes.data(), bytes.size(), until.native_handle());
            bytes.remove_prefix(static_cast<std::size_t>(check(count)));
        } while (!bytes.empty());
    }

    [[nodiscard]] io accept(deadline until = forever) const
    {
        twill_io *connection = nullptr;
        check(twill_accept(native_handle(), &connection, until.native_handle()));
        return io(connection);
    }

    [[nodiscard]] std::string local_address() const
    {
        char text[TWILL_ADDRESS_SIZE];
        check(twill_io_local_address(native_handle(), text, sizeof text));
        return text;
    }

    /** Closes it now, and throws the error that the destructor would ignore. */
    void close()
    {
        check(twill_close(release()));
    }

    /** Gives the handle up, for a C call that takes it over. */
    [[nodiscard]] twill_io *release() noexcept
    {
        return handle_.release();
    }

    [[nodiscard]] twill_io *native_handle() const noexcept
    {
        return handle_.get();
    }

  private:
    detail::owned<twill_io, twill_close> handle_;
};

inline io listen(const std::string &address, const twill_listen_options *options = nullptr)
{
    return io(detail::create(twill_listen_with, address.c_str(), options));
}

inline io connect(const std::string &address, deadline until = forever)
{
    return io(detail::create(twill_connect, address.c_str(), until.native_handle()));
}

inline io open(const std::string &path, int flags, mode_t mode = 0666, deadline until = forever)
{
    return io(detail::create(twill_open, path.c_str(), flags, mode, until.native_handle()));
}

/** Buffers a handle, and owns it. Destruction does not flush, since that could wait and fail. */
class stream
{
  public:
    explicit stream(io source)
        : io_(std::move(source)), handle_(detail::create(twill_stream_new, io_.native_handle()))
    {
    }

    /** Reads at least one byte and at most n. Returns the count, which is 0 at the end. */
    [[nodiscard]] std::size_t read(void *buffer, std::size_t n, deadline until = forever) const
    {
        return static_cast<std::size_t>(
            check(twill_stream_read(native_handle(), buffer, n, until.native_handle())));
    }

    /** Returns a line without its ending, valid until the next read; or nothing at the end. */
    [[nodiscard]] std::optional<std::string_view> read_line(std::size_t limit,
                                                            deadline until = forever) const
    {
        char *line = nullptr;
        const ssize_t length =
            twill_stream_read_line(native_handle(), &line, limit, until.native_handle());
        if (!detail::succeeded(length, -ENODATA))
            return std::nullopt;
        return std::string_view(line, static_cast<std::size_t>(length));
    }

    /** Takes all of the bytes, or none if it throws. */
    void write(std::string_view bytes, deadline until = forever) const
    {
        check(
            twill_stream_write(native_handle(), bytes.data(), bytes.size(), until.native_handle()));
    }

    void flush(deadline until = forever) const
    {
        check(twill_stream_flush(native_handle(), until.native_handle()));
    }

    [[nodiscard]] const io &source() const noexcept
    {
        return io_;
    }

    [[nodiscard]] twill_stream *native_handle() const noexcept
    {
        return handle_.get();
    }

  private:
    io io_;
    detail::owned<twill_stream, twill_stream_free> handle_;
};

} // namespace twill

#endif
