import io
import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont


def create_zip(entries):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return buffer.getvalue()


def create_chatgpt_conversation(name, *texts, **fields):
    """Returns a conversation in ChatGPT's export format; `texts` alternate between the user and the assistant."""
    mapping, parent = {"root": {"id": "root", "message": None, "parent": None}}, "root"
    for index, text in enumerate(texts):
        message = {
            "author": {"role": ("user", "assistant")[index % 2]},
            "create_time": 1_700_000_000 + index,
            "content": {"content_type": "text", "parts": [text]},
        }
        key = f"{name}{index}"
        mapping[key] = {"id": key, "message": message, "parent": parent}
        parent = key
    return {
        "id": name,
        "title": name,
        "create_time": 1_700_000_000,
        "mapping": mapping,
        "current_node": parent,
    } | fields


def create_text_image(*lines, image_format="PNG", **options):
    fonts = sorted(Path("/usr/share/fonts").rglob("NotoSansCJK*"))
    if not fonts:
        pytest.skip("No Chinese font is installed.")
    image = Image.new("RGB", (900, 500), "white")
    ImageDraw.Draw(image).multiline_text(
        (40, 40), "\n".join(lines), "black", ImageFont.truetype(fonts[-1], 40), spacing=30
    )
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def create_pdf(*pages, trailer=""):
    page_references = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{page_references}]>>"]
    objects.append("<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>")
    for text in pages:
        stream, contents_object_number = f"BT /F 12 Tf 50 700 Td ({text}) Tj ET", len(objects) + 2
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {contents_object_number} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>"
        )
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode()
