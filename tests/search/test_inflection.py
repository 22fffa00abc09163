import pytest

from memdesk.text.inflection import text_roots

NOTES = {
    "Миграции базы запускаются вручную перед выкладкой.": "миграцию миграциями базе выкладка",
    "На серверах очередь чистится каждую ночь.": "сервера очереди",
    "Картинки сжимаются, а токен обновляется после коммита и деплоя.": "картинка картинок токена токенов коммит деплой",
    "Die Rechnungen werden nur nachts an die Kunden verschickt.": "Rechnung Kunde",
    "Alte Datenbank-Sicherungen monatlich entsorgen.": "Sicherung Datenbanken",
    "Les journaux de l'imprimante sont supprimés chaque semaine.": "journal imprimantes supprimer",
    "Las devoluciones se aprueban antes de enviar los paquetes.": "devolución devolucion enviamos",
    "As configurações do armazém não são copiadas.": "configuração copiar",
    "Le fatture dei fornitori sono controllate ogni mese.": "fattura fornitore",
    "De bestellingen worden niet in het weekend verwerkt.": "bestelling verwerken",
    "Nycklarna ska alltid bytas efter en incident.": "nycklar",
    "Salasanat vaihdetaan aina ennen julkaisua.": "salasana julkaisu",
    "Sunucular her gece yeniden başlatılır.": "sunucu sunucuları",
    "Οι παραγγελίες ελέγχονται κάθε πρωί.": "παραγγελία",
}
ENGLISH = "The portal is restarted on Sundays."


@pytest.mark.keywords
def test_a_note_comes_first_under_another_ending(user):
    for note in (*NOTES, ENGLISH):
        user.store(note)
    first = {
        word: ([hit["body"] for hit in user.json("search", word)] or [None])[0]
        for forms in NOTES.values()
        for word in forms.split()
    }
    assert first == {word: note for note, forms in NOTES.items() for word in forms.split()}
    assert user.json("search", "port") == []


@pytest.mark.parametrize(
    ("prompt", "recalled"),
    [
        ("как запустить миграцию на базе?", "Миграции базы"),
        ("почему на сервере пустые очереди?", "На серверах"),
        ("wann wird die Rechnung an den Kunden verschickt?", "Die Rechnungen"),
        ("какая завтра погода в горах?", ""),
    ],
)
def test_a_prompt_recalls_it(user, prompt, recalled):
    for note in NOTES:
        user.store(note)
    context = user.conversation().ask(prompt).context
    assert recalled in context if recalled else context == ""


@pytest.mark.keywords
def test_one_word_finds_the_exact_form_and_the_others_in_any_language(user):
    notes = {"The server is slow on Mondays.", "Auf den Servern ist kein Platz.", "Der Server ist neu."}
    for note in notes:
        user.store(note)
    assert {hit["body"] for hit in user.json("search", "Server")} == notes


@pytest.mark.parametrize(
    "text", [ENGLISH, "Use pnpm, never npm.", "Ask José de la Cruz before you change the café menu."]
)
def test_english_has_no_roots(text):
    assert text_roots(text) == []
