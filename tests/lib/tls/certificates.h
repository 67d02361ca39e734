/*
 * Fresh certificates in a temporary folder, which becomes the working one. Each file holds its key.
 *
 *     ca.pem          the authority that the tests trust
 *     good.pem        for good.test and 127.0.0.1
 *     other.pem       for other.test
 *     expired.pem     as good.pem, but expired
 *     untrusted.pem   as good.pem, but from another authority, which stands in for the system's
 * store
 */
#ifndef TWILL_TESTS_TLS_CERTIFICATES_H
#define TWILL_TESTS_TLS_CERTIFICATES_H

void certificates_make(void);
void certificates_remove(void);

#endif
