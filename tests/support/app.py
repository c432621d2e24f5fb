import openai


class ChatApp:
    """One conversation in a chat app that stores the history client-side and uses the official OpenAI client."""

    def __init__(self, person, *history, token=None, **headers):
        self.client = openai.OpenAI(base_url=f"{person.address}/v1", api_key=token or person.token, max_retries=0)
        self.history, self.headers = list(history), {name.replace("_", "-"): value for name, value in headers.items()}

    def send_request(self, messages, **options):
        defaults = {"model": "openclaw-memory", "extra_headers": self.headers}
        return self.client.chat.completions.create(messages=messages, **defaults | options)

    def send_and_wait(self, content, *, last=0, **options):
        self.history.append(create_user_message(content))
        chunks = self.send_request(self.history[-last:], stream=True, **options)
        reply_text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        self.history.append({"role": "assistant", "content": reply_text})
        return reply_text

    def remove_last_turn(self):
        """Removes the last user message and its reply, so that the turn can be regenerated or edited."""
        del self.history[-2:]


def create_user_message(content):
    return {"role": "user", "content": content}


def create_system_message(content):
    return {"role": "system", "content": content}
