"""IPNet (Ren et al., AAAI 2023): an image network votes for joints, and point stages correct them."""
