"""The words that players say at the table, in Portuguese and Spanish, as action words and card names."""

import re
import unicodedata

_RANKS = {"as": "1", "sota": "10", "cavalo": "11", "caballo": "11", "rei": "12", "rey": "12"}
_SUITS = {"espada": "e", "basto": "b", "pau": "b", "ouro": "o", "oro": "o", "copa": "c"}
_CARD = re.compile(rf"\b([0-9]{{1,2}}|{'|'.join(_RANKS)}) (?:de )?({'|'.join(_SUITS)})s?\b")
_PHRASES = {  # a phrase comes before any that it contains
    "refuse": "nao quero|no quiero|nao aceito|no acepto|corro|correu|fujo",
    "retruco": "(?:qui?ero )?re ?truco",
    "vale4": "(?:qui?ero )?vale ?(?:quatro|cuatro|4)",
    "accept": "quero|quiero|aceito|acepto",
    "resto": "contra ?flor (?:e o|e|al|y el|ao) resto",
    "contra_flor": "contra ?flor",
    "real_envido": "real [ei]nvido",
    "falta_envido": "falta [ei]nvido",
    "envido": "invido",
    "deck": "(?:(?:me voy|me vou|vou|voy|ir|irse) )?(?:(?:ao|al|pro|para o) )?(?:baralho|mazo)",
    "hide": "son buenas|sao boas|sao bons",
    "show": "son mejores|sao melhores",
}
_PATTERNS = {word: re.compile(rf"\b(?:{phrases})\b") for word, phrases in _PHRASES.items()}


def in_our_words(text: str) -> str:
    """
    >>> in_our_words("7 de espadas, ¡Truco! Não quero")
    '7e truco refuse'
    """
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", text.lower()) if unicodedata.category(c) not in ("Mn", "Cf")
    )
    plain = " ".join(re.sub(r"[-_,;.!¡¿]|(?<=[a-z]{2})\?", " ", plain).split())
    plain = _CARD.sub(lambda card: _RANKS.get(card[1], card[1]) + _SUITS[card[2]], plain)
    for word, pattern in _PATTERNS.items():
        plain = pattern.sub(word, plain)
    return plain
