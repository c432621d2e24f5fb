"""The encryption keys for data that belongs to no space."""

from accounts.keys import SpaceKeys
from accounts.models import Installation


def load_installation_with_keys() -> tuple[Installation, SpaceKeys]:
    installation = Installation.objects.get()
    return installation, installation.unwrap_keys()


def get_installation_keys() -> SpaceKeys:
    return load_installation_with_keys()[1]
