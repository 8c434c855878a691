"""WebShop (Yao et al., 2022): an in-process engine over the official files."""

from .env import WebShopEnv

__all__ = ["WebShopEnv"]
