#include "certificates.h"

#include <stdlib.h>
#include <unistd.h>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "support/test.h"

#define DAY (24L * 60 * 60)
#define GOOD_NAMES "DNS:good.test,IP:127.0.0.1"

struct identity {
    const char *file;
    const struct identity *issuer; /* NULL for an authority */
    const char *names;
    long lifetime;
    X509 *certificate;
    EVP_PKEY *key;
};

static char folder[] = "/tmp/twill-tls-XXXXXX";
static struct identity identities[] = {
    {.file = "ca.pem", .lifetime = DAY},
    {.file = "stranger.pem", .lifetime = DAY},
    {.file = "good.pem", .issuer = &identities[0], .names = GOOD_NAMES, .lifetime = DAY},
    {.file = "other.pem", .issuer = &identities[0], .names = "DNS:other.test", .lifetime = DAY},
    {.file = "expired.pem", .issuer = &identities[0], .names = GOOD_NAMES, .lifetime = -DAY},
    {.file = "untrusted.pem", .issuer = &identities[1], .names = GOOD_NAMES, .lifetime = DAY},
};

static void issue(struct identity *identity, long serial)
{
    const struct identity *issuer = identity->issuer ? identity->issuer : identity;
    X509 *certificate = identity->certificate = X509_new();
    identity->key = EVP_EC_gen("P-256");
    CHECK(certificate && identity->key && X509_set_version(certificate, X509_VERSION_3));
    CHECK(ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial));
    CHECK(X509_gmtime_adj(X509_getm_notBefore(certificate), -2 * DAY));
    CHECK(X509_gmtime_adj(X509_getm_notAfter(certificate), identity->lifetime));
    X509_NAME *const subject = X509_NAME_new();
    CHECK(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                                     (const unsigned char *)identity->file, -1, -1, 0));
    CHECK(X509_set_subject_name(certificate, subject));
    X509_NAME_free(subject);
    CHECK(X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)));
    CHECK(X509_set_pubkey(certificate, identity->key));
    X509_EXTENSION *extension =
        identity->names ? X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, identity->names)
                        : X509V3_EXT_conf_nid(NULL, NULL, NID_basic_constraints, "CA:TRUE");
    CHECK(X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
    CHECK(X509_sign(certificate, issuer->key, EVP_sha256()));

    FILE *file = fopen(identity->file, "we");
    CHECK(file && PEM_write_X509(file, certificate));
    CHECK(PEM_write_PrivateKey(file, identity->key, NULL, NULL, 0, NULL, NULL));
    CHECK_OK(fclose(file));
}

void certificates_make(void)
{
    CHECK(mkdtemp(folder));
    CHECK_OK(chdir(folder));
    CHECK_OK(setenv("SSL_CERT_FILE", "stranger.pem", 1));
    for (size_t i = 0; i < COUNT_OF(identities); i++)
        issue(&identities[i], (long)i + 1);
}

void certificates_remove(void)
{
    for (size_t i = 0; i < COUNT_OF(identities); i++) {
        X509_free(identities[i].certificate);
        EVP_PKEY_free(identities[i].key);
        CHECK_OK(unlink(identities[i].file));
    }
    CHECK_OK(rmdir(folder));
}
