"""IPNet (Ren et al., AAAI 2023): an image network votes for joints; point stages correct them."""
