"""For any order of operations, with jobs running concurrently, erased text never returns and no other text is lost."""

import time
from datetime import timedelta

from django.utils.timezone import now
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.api_client import create_assistant_message, dump_decrypted_values, run_maintenance

WORDS = st.sampled_from(["Zorblat", "Quuxly", "Wibbleton", "Frobnitz", "Glimmerby", "Snarkle"])
SESSIONS = st.sampled_from("abc")
SENTENCES = st.sampled_from(["I love {}.", "We meet Dr {} at 3pm.", "我在{}码头等你。", "I'm allergic to {}."])


def test_forgotten_text_never_returns_and_nothing_else_is_lost(person):
    class MemoryStateMachine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.ann, self.known, self.forgotten, self.history = person(), set(), set(), []
            self.sentences = []
            self.clock = now() - timedelta(hours=1)

        def send_with_timestamp(self, session, *messages):
            self.clock += timedelta(seconds=1)
            self.history.append((session, messages, self.clock.isoformat()))
            self.ann.send_messages(*messages, session=session, at=self.clock.isoformat())

        @rule(
            session=SESSIONS,
            statements=st.lists(st.tuples(SENTENCES, WORDS), min_size=1, max_size=2),
            echo=st.booleans(),
        )
        def remember(self, session, statements, echo):
            words = {word for _, word in statements}
            echoes = [create_assistant_message(f"So {word} matters to you.") for word in words] * echo
            self.send_with_timestamp(session, " ".join(sentence.format(word) for sentence, word in statements), *echoes)
            self.sentences += [(session, sentence.format(word), word) for sentence, word in statements]
            self.known, self.forgotten = self.known | words, self.forgotten - words

        @rule(session=SESSIONS)
        def push_turns_into_the_summary(self, session):
            self.send_with_timestamp(session, *["ok"] * 18)

        @precondition(lambda self: self.history)
        @rule(data=st.data())
        def resend(self, data):
            session, messages, at = data.draw(st.sampled_from(self.history))
            self.ann.send_messages(*messages, session=session, at=at)

        @rule(word=WORDS)
        def revise(self, word):
            for fact in self.ann.list_facts()[:1]:
                self.ann.patch(f"/facts/{fact['id']}", text=f"{fact['object']} is important.")
            self.ann.post("/facts", subject="user", predicate="avoids", object=word)
            self.known.add(word)
            self.forgotten.discard(word)

        @rule(job_kind=st.sampled_from(["merge", "decay"]))
        def run_maintenance_job(self, job_kind):
            self.ann.wait_for_jobs()
            run_maintenance(self.ann, job_kind, 61)

        @rule(session=SESSIONS)
        def expire(self, session):
            expires_at = (now() + timedelta(seconds=0.2)).isoformat()
            self.ann.send_messages("I love Ephemerine.", session=session, expires_at=expires_at)
            time.sleep(0.2)
            run_maintenance(self.ann, "expire")
            self.forgotten.add("Ephemerine")

        @rule(word=WORDS)
        def forget(self, word):
            self.ann.forget(word)
            self.known.discard(word)
            self.sentences = [entry for entry in self.sentences if entry[2] != word]
            self.forgotten.add(word)

        @invariant()
        def check_stored_words(self):
            rows = dump_decrypted_values(self.ann)
            assert {word for word in self.known | self.forgotten if word in rows} == self.known

        def teardown(self):
            self.ann.wait_for_jobs()
            self.check_stored_words()
            for word in self.known:
                assert word in str(self.ann.recall(word, kinds=["fact", "chunk"]))
            for session, sentence, _ in self.sentences:
                assert sentence in " ".join(self.ann.list_message_contents(session, limit=1000))

    machine_settings = settings(
        max_examples=5, stateful_step_count=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(MemoryStateMachine, settings=machine_settings)
