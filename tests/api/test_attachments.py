import base64
import io

import docx
import pillow_heif
import pytest
from PIL import Image

from accounts.errors import Invalid
from memory.attachments import formats
from tests.support.api_client import create_shared_space, dump_decrypted_values
from tests.support.app import ChatApp, create_user_message
from tests.support.files import create_pdf, create_text_image, create_zip

INVOICE = ("增值税电子普通发票", "购买方：青禾书店", "价税合计  ￥1286.50")


def extract_text(name, data):
    return "\n".join(read_page() for _, read_page in formats.split_into_pages(name, data))


def test_an_image_of_chinese_text_is_recalled_by_a_question_about_it(ann, model):
    ann.send_and_wait("周末去爬山了", "这个月的房租交了", "我喜欢喝茶")
    file = ann.upload("/attachments", "IMG_0042.JPG", create_text_image(*INVOICE, image_format="JPEG"))
    [hit, *_] = ann.post("/recall", query="发票上的金额是多少")["results"]
    assert "1286.50" in hit["text"] and hit["sources"] == [
        {"attachment": file["id"], "name": "IMG_0042.JPG", "page": 1}
    ]
    assert "file IMG_0042.JPG, page 1] 增值税" in ann.get_system_prompt("发票上的金额是多少")
    assert "1286.50" in ann.get_system_prompt("thanks", attachments=[file["id"]])


def test_document_text_creates_no_facts_and_is_erased_by_forget(person, ann, bob):
    space, data = (
        create_shared_space(owner=ann, member=bob),
        create_pdf("I live in Leeds.", "The ferry to Zorblat is at nine."),
    )
    file = ann.upload("/attachments", "<b>trip.pdf", data, space=space)
    assert ann.upload("/attachments", "again.pdf", data, space=space)["id"] == file["id"]
    assert bob.post("/recall", query="ferry")["results"][0]["sources"][0]["page"] == 2
    assert ann.list_facts() == ann.get("/sessions")["results"] == []
    response = bob.http.get(path := f"/attachments/{file['id']}/content")
    assert response.content == data and response.headers["Content-Disposition"].startswith("attachment;")
    assert (response.headers["Content-Type"], person("eve").get_status_code("GET", path)) == (
        "application/octet-stream",
        404,
    )
    ann.forget("Zorblat")
    assert (
        "Zorblat" not in dump_decrypted_values(ann)
        and ann.get_status_code("GET", path) == 404
        and "I live in Leeds." in ann.recall("Leeds")
    )
    ann.delete(f"/attachments/{file['id']}")
    assert "trip" not in dump_decrypted_values(ann) and ann.get("/attachments")["results"] == []


def test_a_chat_image_is_described_and_erased_with_its_session(ann, model, configure):
    configure(VISION_MODEL="seeing")
    model.scripts["description"] = {"description": "A red kayak on a lake."}
    inline_image = {"url": "data:image/png;base64," + base64.b64encode(create_text_image()).decode()}
    parts = [{"type": "image_url", "image_url": url} for url in (inline_image, {"url": model.url})]
    ChatApp(ann, X_OpenClaw_Session="s").send_request(
        [create_user_message([{"type": "text", "text": "I live in Zorblat. Look!"}, *parts])]
    )
    ann.wait_for_jobs()
    assert (
        ann.recall("kayak")[0] == "A red kayak on a lake." and model.get_requests("description")[0]["model"] == "seeing"
    )
    ann.delete(f"/facts/{ann.list_facts()[0]['id']}")
    assert "Zorblat" not in dump_decrypted_values(ann) and [
        f["original_kept"] for f in ann.get("/attachments")["results"]
    ] == [True]
    ann.delete("/sessions/s")
    assert "kayak" not in dump_decrypted_values(ann) and "PNG" not in dump_decrypted_values(ann)


def test_a_failed_upload_reports_its_cause_and_stores_no_content(ann):
    file = ann.upload("/attachments", "a.pdf", create_pdf("Zorblat")[:-20], caption="Zorblat")
    assert (file["state"], file["errors"]) == ("failed", ["The PDF is truncated or damaged."])
    assert "Zorblat" not in dump_decrypted_values(ann)
    assert ann.http.post("/attachments", files={"file": b"Zorblat" * 2**23}).status_code == 413
    assert ann.http.post("/attachments", files={"file": b"Zorblat"}, data={"spcae": "x"}).status_code == 400
    assert ann.get_status_code("POST", "/attachments") == 400 and "Zorblat" not in dump_decrypted_values(ann)


def test_text_is_extracted_from_every_format():
    pillow_heif.register_heif_opener()
    for image_format in ("WEBP", "HEIF", "PDF"):
        assert "1286.50" in extract_text("scan", create_text_image(*INVOICE, image_format=image_format)).splitlines()[2]
    document = docx.Document()
    document.add_paragraph("租约")
    for cell, text in zip(document.add_table(2, 2)._cells, ("Item", "Price", "Rent", "900"), strict=True):
        cell.text = text
    document.save(docx_buffer := io.BytesIO())
    expected_text = "租约\nItem Price\nItem: Rent, Price: 900"
    assert (
        extract_text("a.docx", docx_buffer.getvalue())
        == extract_text("A.CSV", "租约\r\n\r\nItem;Price\r\nRent;900".encode("gbk"))
        == expected_text
    )
    assert extract_text("a.html", b"<script>x()</script><p>One <b>two</b></p><p>three") == "One two\nthree"
    for encoding in ("utf-8-sig", "utf-16", "gbk"):
        assert extract_text("A.TXT", "房租\r\n每月一号交".encode(encoding)) == "房租\n每月一号交"


def create_oversized_image():
    Image.new("1", (11_000, 11_000)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("create_file", "expected_error"),
    [
        (
            lambda: create_pdf(
                "x", trailer=f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'0' * 64}>/U<{'0' * 64}>>>"
            ),
            "encrypted",
        ),
        (lambda: create_pdf(*["x"] * 2001), "pages"),
        (lambda: create_text_image(*INVOICE)[:2000], "truncated"),
        (create_oversized_image, "megapixels"),
        (lambda: create_zip({"word/document.xml": b" " * 10**8}), "unpacks"),
        (lambda: create_zip({"xl/workbook.xml": ""}), "type of file"),
        (lambda: b"\x7fELF\2\1\1\0\0\0\0\0\0\0\0\0\xff\x81\x8d", "type of file"),
    ],
)
def test_an_unreadable_file_raises_an_error_with_the_cause(create_file, expected_error):
    with pytest.raises(Invalid, match=expected_error):
        extract_text("file", create_file())
