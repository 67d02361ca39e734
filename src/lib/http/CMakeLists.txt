twill_add_addon(http NEEDS "libnghttp2 >= 1.50" "openssl >= 3" zlib ADDONS tls
    DESCRIPTION "HTTP/1.1, HTTP/2 and WebSocket for twill")
