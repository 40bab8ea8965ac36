"""Linear SVMs: in bags, and with recursive feature elimination."""
