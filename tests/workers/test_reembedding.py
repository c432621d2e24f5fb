import pytest

from memory.maintenance import reembedding
from memory.providers import embedder
from tests.support.installation import Installation
from tests.support.servers import RemoteEmbedder


@pytest.mark.parametrize("dimensions", [None, 256])
def test_vectors_of_two_embedders_are_never_mixed(ann, remote_embedder, configure, dimensions):
    ann.send_and_wait("下周去办港澳通行证")
    assert ann.recall("travel permit")
    remote_embedder.size = dimensions
    configure(EMBEDDING_MODEL=f"another-{dimensions}")
    [hit] = ann.post("/recall", query="通行证", explain=True)["results"]
    assert hit["explanation"]["meaning"] == 0

    embedder_name = embedder.embed_texts(["probe"]).embedder
    remote_embedder.is_down = True
    reembedding.schedule_reembedding(embedder_name, ann.actor.private_space_id, user_id=ann.actor.user_id)
    assert ann.get("/me")["awaiting_vectors"] == 1 and ann.recall("港澳")
    remote_embedder.is_down = False
    ann.wait_for_jobs()
    assert ann.post("/recall", query="travel permit", explain=True)["results"][0]["explanation"]["meaning"] > 0


def test_a_restart_with_another_embedder_reembeds_everything(tmp_path):
    with Installation(tmp_path) as installation, RemoteEmbedder() as remote:
        ann, process = installation.add_user("ann"), installation.start_all_services()
        ann.send_and_wait("My tomato plants have yellow leaves.", "下周去办港澳通行证", "I live in Leeds.")
        process.terminate()
        process.wait(30)
        remote.size = 256
        process = installation.start_all_services(OPENCLAW_EMBEDDING_URL=remote.url, OPENCLAW_EMBEDDING_MODEL="remote")
        ann.wait_for_jobs()
        assert "The user lives in Leeds." in str(remote.requests)
        assert ann.recall("travel permit for Hong Kong")[0] == "下周去办港澳通行证"
        process.terminate()
        process.wait(30)
