"""The self-signed TLS certificate for LAN mode. It is not a CA, so trusting it affects no other site."""

import ipaddress
import socket
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from django.conf import settings
from django.utils.timezone import now

from accounts import installation
from accounts.files import write_atomically
from openclaw_site.config import list_lan_addresses

# 825 days is the maximum validity period that Apple devices accept.
_VALIDITY_PERIOD, _RENEWAL_MARGIN = timedelta(days=825), timedelta(days=60)


def get_pem_path() -> Path:
    """The file contains the certificate, followed by its private key."""
    return Path(settings.CONFIG.data_dir / "home-network.pem")


def derive_key_password() -> str:
    return installation.get_installation_keys().compute_digest("certificate").hex()


def get_fingerprint() -> str:
    return x509.load_pem_x509_certificate(get_pem_path().read_bytes()).fingerprint(hashes.SHA256()).hex(":").upper()


def ensure_certificate() -> None:
    """Creates a certificate if none exists, if it expires soon, or if the machine's primary address has changed."""
    addresses = [x509.IPAddress(ipaddress.ip_address(address)) for address in (*list_lan_addresses(), "127.0.0.1")]
    with suppress(FileNotFoundError, ValueError):
        serialization.load_pem_private_key(get_pem_path().read_bytes(), derive_key_password().encode())
        current_certificate = x509.load_pem_x509_certificate(get_pem_path().read_bytes())
        names = current_certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if current_certificate.not_valid_after_utc > now() + _RENEWAL_MARGIN and addresses[0] in names:
            return
    key, host = ec.generate_private_key(ec.SECP256R1()), socket.gethostname().partition(".")[0]
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "OpenClaw Memory")])
    hosts = [x509.DNSName(name) for name in ("localhost", host, f"{host}.local") if name.isascii()]
    valid_from = now() - timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), valid_from, valid_from + _VALIDITY_PERIOD
        )
        .add_extension(x509.SubjectAlternativeName([*hosts, *addresses]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    encryption = serialization.BestAvailableEncryption(derive_key_password().encode())
    with write_atomically(get_pem_path(), may_replace=lambda _: True) as file:
        file.write(certificate.public_bytes(serialization.Encoding.PEM))
        file.write(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption))
