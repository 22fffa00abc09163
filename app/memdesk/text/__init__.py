"""Plain functions on text: strings, words, Markdown and the likeness of two lessons."""
