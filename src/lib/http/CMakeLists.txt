twill_add_addon(http NEEDS "libnghttp2 >= 1.50" zlib libcrypto ADDONS tls
    DESCRIPTION "HTTP/1.1, HTTP/2 and WebSocket for twill")
