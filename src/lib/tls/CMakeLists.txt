twill_add_addon(tls NEEDS "openssl >= 3" DESCRIPTION "TLS for twill, on OpenSSL")
