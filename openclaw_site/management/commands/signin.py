from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser

from accounts import authentication, users
from openclaw_site.launcher import supervisor


class Command(BaseCommand):
    help = "Print a new sign-in link for a user."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        user = users.get_user_by_name(name)
        base_url = supervisor.get_running_instance_url(settings.CONFIG) or settings.CONFIG.public_address
        link = f"{base_url}{authentication.create_sign_in_link(user, actor_id=None)}"
        self.stdout.write(f"Sign-in link for {user.username}, good once within a day:\n{link}")
