"""A two-class model of RNA, protein and their coupling."""
