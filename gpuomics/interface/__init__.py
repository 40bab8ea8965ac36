"""How one declaration becomes a public function, and how a call of it is run."""
