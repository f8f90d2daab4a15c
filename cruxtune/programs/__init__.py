"""Operations on Python source: rename, rewrite, vary inputs."""
