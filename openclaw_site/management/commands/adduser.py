from typing import Any

from django.core.management import BaseCommand, CommandParser, call_command

from accounts import tokens, users
from accounts.scope import Actor


class Command(BaseCommand):
    help = "Create a user. Prints a sign-in link, and an API token alone on the last line."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--staff", action="store_true", help="make the user an administrator and moderator")
        parser.add_argument("--timezone", default="UTC", metavar="ZONE", help="such as Asia/Shanghai (default: UTC)")

    def handle(self, *args: Any, name: str, staff: bool, timezone: str, **options: Any) -> None:
        user = users.create_user(username=name, timezone=timezone, staff=staff)
        token = tokens.create_token(Actor.from_user(user), name="first")
        call_command("signin", "--", user.username, stdout=self.stdout)
        self.stdout.write(f"API token, shown only now:\n{token.token}")
