"""The link that signs in the owner of a standalone.

A link ends up in terminals' logs and browsers' histories, so it holds no token. Its code works
once, for a short time, and only until that standalone stops: the key is made anew at each start.
"""

import hmac
import secrets
import time

LIFETIME_SECONDS = 15 * 60


def _signature(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()[:32]


def new_link(http_url: str, key: str) -> str:
    text = f"{int(time.time()) + LIFETIME_SECONDS:x}{secrets.token_hex(4)}"
    return f"{http_url}/enter?code={text}{_signature(key, text)}"


def is_current(code: str, key: str) -> bool:
    """Whether it was made with this key and has not expired. It may have been used."""
    text, signature = code[:-32], code[-32:]
    is_genuine = code.isascii() and hmac.compare_digest(signature, _signature(key, text))
    return is_genuine and time.time() < int(text[:-8], 16)
