"""What a folder means, from the user's choice, its special-use flag or its name."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from unicodedata import normalize

from spamnb.errors import MissingInputError

INBOX = "INBOX"


class Role(Enum):
    INBOX = "inbox"
    ARCHIVE = "archive"
    ALL = "all mail"  # Gmail's archive, which also shows the inbox
    JUNK = "junk"
    SENT = "sent"
    IGNORED = "ignored"

    @property
    def votes(self) -> bool:
        return self not in (Role.SENT, Role.IGNORED)


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def _names(listed: str) -> frozenset[str]:
    return frozenset(_folded(name.strip()) for name in listed.split(","))


_JUNK_NAMES = _names("""
    junk, spam, junk mail, junk email, junk e-mail, junk-e-mail, bulk mail, spamverdacht,
    indésirables, courrier indésirable, pourriel, correo no deseado, no deseado, posta indesiderata,
    lixo eletrônico, lixo eletrónico, ongewenste e-mail, skräppost, uønsket e-post, uønsket mail,
    roskaposti, wiadomości-śmieci, nevyžádaná pošta, levélszemét, спам, нежелательная почта,
    迷惑メール, 垃圾邮件, 垃圾郵件, 스팸, 스팸함, 정크 메일
""")
_SENT_NAMES = _names("""
    sent, sent items, sent mail, sent-mail, sent messages, gesendet, gesendete elemente,
    gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, elementos enviados,
    itens enviados, inviata, posta inviata, verzonden, verzonden items, skickat, sendt, lähetetyt,
    wysłane, отправленные, 送信済み, 送信済みメール, 已发送, 보낸편지함
""")
_IGNORED_NAMES = _names("""
    trash, bin, deleted, deleted items, deleted messages, papierkorb, gelöschte elemente,
    gelöschte objekte, gelöscht, corbeille, éléments supprimés, papelera, elementos eliminados,
    cestino, posta eliminata, lixeira, itens excluídos, prullenbak, verwijderde items, papperskorg,
    papirkurv, roskakori, kosz, koš, корзина, удаленные, удалённые, ゴミ箱, 已删除, 휴지통,
    drafts, draft, entwürfe, brouillons, borradores, bozze, rascunhos, concepten, utkast,
    luonnokset, kopie robocze, черновики, 下書き, 草稿, 草稿箱, 임시보관함,
    outbox, unsent messages, templates, notes, quarantine, unsure, all mail, expunged,
    unknown labels,
    calendar, contacts, suggested contacts, tasks, journal, sync issues, conversation history,
    rss feeds, rss subscriptions, kalender, kontakte, aufgaben, notizen, synchronisierungsprobleme,
    calendrier, tâches, problèmes de synchronisation, calendario, calendário, contactos, contatos,
    contatti, tareas, tarefas, attività, contactpersonen, taken, kontakter, kalendarz, kontakty,
    календарь, контакты, задачи, 予定表, 連絡先, 日历, 联系人, 일정, 연락처
""")
_LETTER = r"[^\W\d_]"
# A name that mentions spam. Digits and underscores separate words, as in "junk_2025".
_JUNK_WORDS = _JUNK_NAMES | _names("spams, junkmail, spammail, phishing, phish, scam, scams")
_JUNK_WORD = re.compile(
    rf"(?<!{_LETTER})(?:{'|'.join(sorted(_JUNK_WORDS, key=len, reverse=True))})(?!{_LETTER})"
)
# Beside these words it still means spam, as in "Spam old". Beside others it may be a topic.
_QUALIFIERS = _names("""
    old, older, new, archive, archived, archives, backup, saved, copy, folder, mail, mails, email,
    emails, e, messages, my, is, as, and, learn, learned, train, missed, reported, confirmed,
    alt, archiv, ancien, anciens, antiguo, vecchio, oud
""")
_NEGATIONS = _names("not, no, non, kein, nicht, pas, geen, не")
# What clients and people add to tell two folders apart, as in "Trash-1" and "Sent (work)".
_SECOND_OF_ITS_NAME = re.compile(r"[ _-](?:[0-9][0-9 _-]*+|\([^()]*+\))\Z")
_SPECIAL_USES = {
    "\\inbox": Role.INBOX,
    "\\junk": Role.JUNK,
    "\\spam": Role.JUNK,
    "\\archive": Role.ARCHIVE,
    "\\all": Role.ALL,
    "\\sent": Role.SENT,
    **dict.fromkeys(("\\trash", "\\drafts"), Role.IGNORED),
    # Views of other folders, which also show sent, deleted or junk mail.
    **dict.fromkeys(("\\flagged", "\\important"), Role.IGNORED),
}


def find_named(
    folders: Collection[str], chosen: Mapping[str, Role], *, may_lack: bool = False
) -> dict[str, Role]:
    """The user's choices, under the folders' own spelling."""
    by_folded_name = {_folded(name): name for name in folders}
    named = {}
    for name, role in chosen.items():
        found = name if name in folders else by_folded_name.get(_folded(name))
        if found is not None:
            named[found] = role
        elif not may_lack:
            raise MissingInputError(f"there is no folder {name}; there are {', '.join(folders)}")
    return named


def assign_roles(flags: Mapping[str, Iterable[str]], named: Mapping[str, Role]) -> dict[str, Role]:
    """Each folder's role. Levels in a name are separated by "/". The surest Junk comes first."""
    declared = dict(named)
    for name, its_flags in flags.items():
        for flag in map(str.lower, its_flags):
            if flag in _SPECIAL_USES:
                declared.setdefault(name, _SPECIAL_USES[flag])

    def doubt(name: str) -> tuple[bool, int, str]:
        return _folded(name.rpartition("/")[2]) not in _JUNK_NAMES, name.count("/"), name

    return {name: _role(name, declared) for name in (*declared, *sorted(flags, key=doubt))}


def role_of(name: str) -> Role:
    """The role that a folder has by its name alone."""
    return _role(name, {})


def _role(name: str, declared: Mapping[str, Role]) -> Role:
    if name in declared:
        return declared[name]
    if name.upper() == INBOX:
        return Role.INBOX
    parent, _, leaf = name.rpartition("/")
    inherited = _role(parent, declared) if parent else Role.ARCHIVE
    if not inherited.votes:
        return inherited
    own = _role_by_words(_folded(leaf))
    if inherited is Role.JUNK and own is Role.ARCHIVE:
        # "Junk/Not spam" contradicts itself.
        return Role.IGNORED if _JUNK_WORD.search(_folded(leaf)) else Role.JUNK
    return own


def _role_by_words(name: str) -> Role:
    stem = _SECOND_OF_ITS_NAME.sub("", name)
    if stem in _SENT_NAMES:
        return Role.SENT
    if stem in _IGNORED_NAMES:
        return Role.IGNORED
    rest, mentions = _JUNK_WORD.subn(" ", name)
    words = set(re.findall(f"{_LETTER}+", rest))
    if not mentions:
        return Role.ARCHIVE
    if words <= _QUALIFIERS:
        return Role.JUNK
    return Role.ARCHIVE if words - _QUALIFIERS <= _NEGATIONS else Role.IGNORED
