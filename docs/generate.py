"""Rewrites the manual's generated blocks in place. `generated/blocks.py` says how to add one."""

from generated import blocks

if __name__ == "__main__":
    for page in blocks.pages():
        text = page.read_text("utf-8")
        if (fresh := blocks.filled(text)) != text:
            page.write_text(fresh, "utf-8")
            print(f"Rewrote {page.relative_to(blocks.ROOT)}.")
