from shop.env import Shop
from shop.net import Memory
