"""Models of protein from RNA, and their stack."""
