"""RSS, Atom and news sitemaps: reading them, and the role that polls them."""
