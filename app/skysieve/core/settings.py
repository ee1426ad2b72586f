"""Settings, each read from the `SKYSIEVE_*` variable of its name."""

from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SKYSIEVE_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("skysieve"))
    database_url: str | None = None
    storage_url: str | None = None
    keep_days: int | None = Field(default=None, ge=1)
    proxies: int = Field(default=0, ge=0)
    web_processes: int = Field(default=2, ge=1)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    training_effort: float = Field(default=1.0, gt=0, le=100)

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: str | None) -> str | None:
        if url and not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise ValueError("should start with postgresql://")
        return url

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        return {f"SKYSIEVE_{name.upper()}": "" if value is None else str(value) for name, value in self}
