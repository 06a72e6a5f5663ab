"""Clients that prove who they are, and that talk only to the server they were told to trust."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from asyncua import ua
from asyncua.client.client import Client
from asyncua.crypto import security_policies
from asyncua.crypto.validator import CertificateValidator, CertificateValidatorOptions
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from softgauge.core.times import SECOND
from softgauge.service.connectors.opcua.config import Config, Security, secret_from
from softgauge.service.errors import BadInput

T = TypeVar("T")
_SESSION_MILLISECONDS = 60_000  # Servers allow few sessions, and one that is cut off lingers for this long.


class Credentials:
    """Files and secrets are read once, so that a mistake stops the command and is not retried for ever."""

    def __init__(self, config: Config) -> None:
        self._config, self._password = config, config.user.password() if config.user else ""
        self._uri = "urn:softgauge:bridge"
        if security := config.security:
            own, server = (_certificate(path) for path in (security.certificate, security.server_certificate))
            key = _private_key(security)
            if key.public_key() != own.public_key():
                raise BadInput(f"{security.private_key} is not the key of {security.certificate}")
            self._uri = _application_uri(own, security.certificate)
            self._own, self._server = own.public_bytes(Encoding.DER), server.public_bytes(Encoding.DER)
            self._key = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())

    async def client(self) -> Client:
        config, seconds = self._config, self._config.timeout / SECOND
        client = Client(config.endpoint, seconds, watchdog_intervall=seconds)
        client.name = client.description = "softgauge"
        client.application_uri, client.session_timeout = self._uri, _SESSION_MILLISECONDS
        if config.user:
            client.set_user(config.user.name)
            client.set_password(self._password)
        if security := config.security:
            policy = getattr(security_policies, f"SecurityPolicy{security.policy}")
            # Without the server's certificate, asyncua would trust whichever one it is shown.
            mode = ua.MessageSecurityMode[security.mode]
            await client.set_security(policy, self._own, self._key, server_certificate=self._server, mode=mode)
            client.certificate_validator = CertificateValidator(CertificateValidatorOptions.BASIC_VALIDATION)
        return client


def _loaded(path: Path, what: str, pem: Callable[[bytes], T], der: Callable[[bytes], T]) -> T:
    content = path.read_bytes()
    try:
        return (pem if b"-----BEGIN" in content else der)(content)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise BadInput(f"{path} is not {what}") from None


def _certificate(path: Path) -> x509.Certificate:
    return _loaded(path, "a PEM or DER certificate", x509.load_pem_x509_certificate, x509.load_der_x509_certificate)


def _private_key(security: Security) -> RSAPrivateKey:
    variable = security.private_key_password_env
    password = secret_from(variable).encode() if variable else None
    key = _loaded(
        security.private_key,
        "a PEM or DER private key, or its password (private_key_password_env) is wrong",
        lambda content: serialization.load_pem_private_key(content, password),
        lambda content: serialization.load_der_private_key(content, password),
    )
    if not isinstance(key, RSAPrivateKey):
        raise BadInput(f"{security.private_key} must be an RSA key")
    return key


def _application_uri(certificate: x509.Certificate, path: Path) -> str:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (x509.ExtensionNotFound, IndexError):
        raise BadInput(f"{path} needs a URI among its subject alternative names, as OPC UA requires") from None
