from django.db import models


def create_expiry_index(table: str) -> models.Index:
    condition = models.Q(expires_at__isnull=False)
    return models.Index(fields=["space", "expires_at"], condition=condition, name=f"{table}_expiring")
