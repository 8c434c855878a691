"""WebShop."""

from ..registry import EnvPart

PARTS = [
    EnvPart(
        "WebShop-v0",
        "shopping; needs the webshop extra and `jc-envs data download webshop`",
        "jc_envs.webshop:WebShopEnv",
        step_limit=15,
    ),
]
