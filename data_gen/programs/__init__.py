"""Programs as graphs of six motifs: extracting them from source code, and corpora of them."""
