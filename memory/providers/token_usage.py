"""Daily counts of each user's messages and model tokens."""

from time import time

from django.db.models import Sum
from pydantic import BaseModel

from accounts import sql
from accounts.error_codes import ErrorCode
from accounts.errors import OverLimit
from memory.models import Usage


class Spent(BaseModel):
    """As the server reported them, or estimated where it did not."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def record_usage(user_id: int, spent: Spent, *, message_count: int = 0) -> None:
    if spent.calls or message_count:
        sql.execute_query(
            "INSERT INTO memory_usage AS u (user_id, day, messages, calls, input_tokens, output_tokens)"
            " SELECT id, current_date, %s, %s, %s, %s FROM accounts_user WHERE id = %s ON CONFLICT (user_id, day)"
            " DO UPDATE SET messages = u.messages + excluded.messages, calls = u.calls + excluded.calls,"
            " input_tokens = u.input_tokens + excluded.input_tokens,"
            " output_tokens = u.output_tokens + excluded.output_tokens",
            [message_count, spent.calls, spent.input_tokens, spent.output_tokens, user_id],
        )


def require_token_quota(user_id: int) -> None:
    if sql.execute_query(
        "SELECT FROM memory_usage JOIN accounts_user u ON u.id = user_id"
        " WHERE user_id = %s AND day = current_date AND input_tokens + output_tokens >= token_quota"
        " UNION ALL SELECT FROM accounts_user WHERE id = %s AND token_quota = 0",
        [user_id, user_id],
    ):
        raise OverLimit(ErrorCode.MODEL_QUOTA_EXCEEDED, wait=-time() % 86_400)


def get_total_usage(user_id: int) -> Spent:
    sums = Usage.objects.filter(user_id=user_id).aggregate(*(Sum(name) for name in Spent.model_fields))
    return Spent(**{name: sums[f"{name}__sum"] or 0 for name in Spent.model_fields})
