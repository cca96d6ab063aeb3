/* AES-GCM by Intel's multi-buffer library, which chooses its instructions for the CPU.
 *
 * OpenSSL's own is as fast for each byte, but its interface takes five calls for a packet. The
 * helper keeps the keys to itself, so the linker sends its calls for them here (see library.sh).
 * YOUR LIBRARY: this file only makes ngtcp2 faster, and can go. */
#include <intel-ipsec-mb.h>
#include <openssl/evp.h>

#include "adapter.h"

#define TAG_LEN 16

struct gcm {
    struct gcm_key_data key;
    aes_gcm_enc_dec_t apply;
};

/* The library exports these, and its header leaves them out. */
__typeof__(*(aes_gcm_pre_t)0) aes_gcm_pre_128_vaes_avx2, aes_gcm_pre_256_vaes_avx2;
__typeof__(*(aes_gcm_enc_dec_t)0) aes_gcm_enc_128_vaes_avx2, aes_gcm_dec_128_vaes_avx2,
    aes_gcm_enc_256_vaes_avx2, aes_gcm_dec_256_vaes_avx2;

/* Nothing, if OpenSSL is to do it all. */
static IMB_MGR *manager;

void start_protection(bool has_aes_instructions)
{
    if (!has_aes_instructions || !(manager = alloc_mb_mgr(0)))
        return;
    init_mb_mgr_auto(manager, NULL);
    if (imb_get_errno(manager) != 0)
        manager = NULL;
    /* The manager takes its wide code only with GFNI, which GCM does not use and Zen 3 lacks. */
    uint64_t wide = IMB_FEATURE_AVX2 | IMB_FEATURE_VAES | IMB_FEATURE_VPCLMULQDQ;
    if (manager && manager->used_arch == IMB_ARCH_AVX2 && (manager->features & wide) == wide) {
        manager->gcm128_pre = aes_gcm_pre_128_vaes_avx2;
        manager->gcm128_enc = aes_gcm_enc_128_vaes_avx2;
        manager->gcm128_dec = aes_gcm_dec_128_vaes_avx2;
        manager->gcm256_pre = aes_gcm_pre_256_vaes_avx2;
        manager->gcm256_enc = aes_gcm_enc_256_vaes_avx2;
        manager->gcm256_dec = aes_gcm_dec_256_vaes_avx2;
    }
}

const char *protection_for(uint16_t cipher_suite)
{
    return manager && cipher_suite != 0x1303 ? "intel-ipsec-mb " IMB_VERSION_STR
                                             : "OpenSSL " OPENSSL_VERSION_STR;
}

/* A handle of ours has its lowest bit set, and one of OpenSSL's is aligned. */
static struct gcm *ours(const ngtcp2_crypto_aead_ctx *context)
{
    uintptr_t handle = (uintptr_t)context->native_handle;
    return handle & 1 ? (struct gcm *)(handle - 1) : NULL;
}

static bool take_key(ngtcp2_crypto_aead_ctx *context, const ngtcp2_crypto_aead *aead,
                     const uint8_t *key, bool encrypts)
{
    int cipher = EVP_CIPHER_get_nid(aead->native_handle);
    if (!manager || (cipher != NID_aes_128_gcm && cipher != NID_aes_256_gcm))
        return false;
    struct gcm *gcm = aligned_alloc(64, (sizeof *gcm + 63) / 64 * 64);
    if (cipher == NID_aes_128_gcm) {
        manager->gcm128_pre(key, &gcm->key);
        gcm->apply = encrypts ? manager->gcm128_enc : manager->gcm128_dec;
    } else {
        manager->gcm256_pre(key, &gcm->key);
        gcm->apply = encrypts ? manager->gcm256_enc : manager->gcm256_dec;
    }
    context->native_handle = (char *)gcm + 1;
    return true;
}

#define WRAPPED(name)                                                                              \
    __typeof__(name) __real_##name;                                                                \
    __attribute__((used)) __typeof__(name) __wrap_##name
WRAPPED(ngtcp2_crypto_aead_ctx_encrypt_init);
WRAPPED(ngtcp2_crypto_aead_ctx_decrypt_init);
WRAPPED(ngtcp2_crypto_aead_ctx_free);
WRAPPED(ngtcp2_crypto_encrypt);
WRAPPED(ngtcp2_crypto_decrypt);

int __wrap_ngtcp2_crypto_aead_ctx_encrypt_init(ngtcp2_crypto_aead_ctx *context,
                                               const ngtcp2_crypto_aead *aead, const uint8_t *key,
                                               size_t nonce_len)
{
    if (take_key(context, aead, key, true))
        return 0;
    return __real_ngtcp2_crypto_aead_ctx_encrypt_init(context, aead, key, nonce_len);
}

int __wrap_ngtcp2_crypto_aead_ctx_decrypt_init(ngtcp2_crypto_aead_ctx *context,
                                               const ngtcp2_crypto_aead *aead, const uint8_t *key,
                                               size_t nonce_len)
{
    if (take_key(context, aead, key, false))
        return 0;
    return __real_ngtcp2_crypto_aead_ctx_decrypt_init(context, aead, key, nonce_len);
}

void __wrap_ngtcp2_crypto_aead_ctx_free(ngtcp2_crypto_aead_ctx *context)
{
    if (ours(context))
        free(ours(context));
    else
        __real_ngtcp2_crypto_aead_ctx_free(context);
}

int __wrap_ngtcp2_crypto_encrypt(uint8_t *to, const ngtcp2_crypto_aead *aead,
                                 const ngtcp2_crypto_aead_ctx *context, const uint8_t *from,
                                 size_t len, const uint8_t *nonce, size_t nonce_len,
                                 const uint8_t *header, size_t header_len)
{
    struct gcm *gcm = ours(context);
    struct gcm_context_data state;
    if (!gcm)
        return __real_ngtcp2_crypto_encrypt(to, aead, context, from, len, nonce, nonce_len, header,
                                            header_len);
    gcm->apply(&gcm->key, &state, to, from, len, nonce, header, header_len, to + len, TAG_LEN);
    return 0;
}

int __wrap_ngtcp2_crypto_decrypt(uint8_t *to, const ngtcp2_crypto_aead *aead,
                                 const ngtcp2_crypto_aead_ctx *context, const uint8_t *from,
                                 size_t len, const uint8_t *nonce, size_t nonce_len,
                                 const uint8_t *header, size_t header_len)
{
    struct gcm *gcm = ours(context);
    struct gcm_context_data state;
    uint8_t tag[TAG_LEN];
    if (!gcm)
        return __real_ngtcp2_crypto_decrypt(to, aead, context, from, len, nonce, nonce_len, header,
                                            header_len);
    if (len < TAG_LEN)
        return -1;
    gcm->apply(&gcm->key, &state, to, from, len - TAG_LEN, nonce, header, header_len, tag, TAG_LEN);
    return CRYPTO_memcmp(tag, from + len - TAG_LEN, TAG_LEN) == 0 ? 0 : -1;
}
