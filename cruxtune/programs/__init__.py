"""Operations on Python source: parse, canonicalise, rename, rewrite, trace, vary inputs."""
