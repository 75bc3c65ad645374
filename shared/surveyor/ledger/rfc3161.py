"""Time stamps (RFC 3161): asking for one, and checking the reply. Pure."""

import codecs
import hashlib
from collections.abc import Sequence
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from rfc3161_client import (
    HashAlgorithm,
    PKIStatus,
    TimeStampRequest,
    TimestampRequestBuilder,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from surveyor.errors import ProofError, UsageError

_SHA2 = bytes.fromhex("06096086480165030402")  # the start of each one's object identifier, in DER
_HASHES = {_SHA2 + b"\1": hashes.SHA256(), _SHA2 + b"\2": hashes.SHA384(), _SHA2 + b"\3": hashes.SHA512()}
_CERTIFICATES, _SET = b"\xa0", b"\x31"  # DER tags
_REFUSALS = {bytes([2, 1, status]) for status in PKIStatus if status != PKIStatus.GRANTED}
_MALFORMED = (ValueError, LookupError, x509.InvalidVersion, x509.DuplicateExtension, UnsupportedAlgorithm)


def request_for(message: bytes) -> TimeStampRequest:
    """It holds the message's SHA-256 and a random number, and asks for the authority's certificate."""
    return TimestampRequestBuilder(message, HashAlgorithm.SHA256).build()


def accept(reply: bytes, request: TimeStampRequest) -> float:
    """The time of a reply that answers this request and is signed by a certificate in it. Otherwise ProofError.

    Whether that certificate deserves trust is for whoever checks a receipt to say.
    """
    try:
        if _parts(_parts(reply)[0])[0] in _REFUSALS:
            raise ProofError("it refused to give a stamp")
        info = _decode(reply).tst_info
        if (info.message_imprint.message, info.nonce) != (request.message_imprint.message, request.nonce):
            raise ProofError("it stamped something else than was asked")
        if not _is_signed(reply):
            raise ProofError("its stamp is not signed, with RSA or ECDSA and SHA-2, by a certificate that it sent")
        return info.gen_time.timestamp()
    except _MALFORMED:
        raise ProofError("its answer is not a time stamp") from None


def verify(reply: bytes, message: bytes, roots: Sequence[x509.Certificate]) -> float:
    """The time at which an authority under one of `roots` stamped this message. Otherwise ProofError."""
    try:
        response = _decode(reply)
        VerifierBuilder(roots=list(roots)).build().verify_message(response, message)
        return response.tst_info.gen_time.timestamp()
    except VerificationError:
        raise ProofError("its stamp is not one of its checkpoint by an authority under that root") from None
    except _MALFORMED:
        raise ProofError("its stamp is malformed") from None


def load_roots(data: bytes) -> list[x509.Certificate]:
    """From one certificate in DER, or any number in PEM."""
    with suppress(*_MALFORMED):
        return x509.load_pem_x509_certificates(data.removeprefix(codecs.BOM_UTF8))
    with suppress(*_MALFORMED):
        return [x509.load_der_x509_certificate(data)]
    raise UsageError("--timestamp-root: it holds no certificate, in PEM or DER")


def _decode(reply: bytes) -> TimeStampResponse:
    """The library wants the certificates in DER's order, which OpenSSL does not keep. No signature covers it."""
    certificates = _certificates(_signed_data(reply))
    return decode_timestamp_response(reply.replace(b"".join(certificates), b"".join(sorted(certificates)), 1))


def _is_signed(reply: bytes) -> bool:
    """RFC 5652, section 5.6. The library checks a signature only together with a chain to a root."""
    signed_data = _signed_data(reply)
    stamp = _content(_parts(_parts(signed_data[2])[1])[0])
    _, _, algorithm, attributes, _, signature, *_ = _parts(_parts(signed_data[-1])[0])
    method = _HASHES.get(_parts(algorithm)[0])
    if method is None or hashlib.new(method.name, stamp).digest() not in attributes:
        return False
    signed = _content(signature), _SET + attributes[1:]
    for certificate in _certificates(signed_data):
        key = x509.load_der_x509_certificate(certificate).public_key()
        if isinstance(key, ec.EllipticCurvePublicKey):
            with suppress(InvalidSignature):
                key.verify(*signed, ec.ECDSA(method))
                return True
        elif isinstance(key, rsa.RSAPublicKey):
            with suppress(InvalidSignature):
                key.verify(*signed, padding.PKCS1v15(), method)
                return True
    return False


def _signed_data(reply: bytes) -> list[bytes]:
    """The fields of the token's SignedData."""
    return _parts(_parts(_parts(_parts(reply)[1])[1])[0])


def _certificates(signed_data: list[bytes]) -> list[bytes]:
    return _parts(signed_data[3]) if signed_data[3].startswith(_CERTIFICATES) else []


def _parts(value: bytes) -> list[bytes]:
    """The values inside a DER value, each with its own tag and length."""
    found, (position, end) = [], _bounds(value, 0)
    while position < end:
        start, position = position, _bounds(value, position)[1]
        found.append(value[start:position])
    return found


def _content(value: bytes) -> bytes:
    return value[slice(*_bounds(value, 0))]


def _bounds(data: bytes, at: int) -> tuple[int, int]:
    """Where the content of the value at this offset starts and ends."""
    length, start = data[at + 1], at + 2
    if length > 0x80:  # it counts the bytes that hold the length
        length, start = int.from_bytes(data[start : start + length - 0x80]), start + length - 0x80
    return start, start + length
