from quicrig import keylogs
from quicrig.trace import Crypto, Tls
from support.traces import CLIENT_HELLO, OPENING_ID, Script, initial

FIRST, SECOND, OTHER = (bytes([n]) * 32 for n in (0xA1, 0xA2, 0xA3))


def line(random, secret="00"):
    return f"SERVER_TRAFFIC_SECRET_0 {random.hex()} {secret}\n"


def test_only_whole_lines_count_and_each_once():
    whole = line(FIRST).encode()
    assert keylogs.joined([b"# note\r\n" + whole + whole[:50], whole]) == line(FIRST)


def saying_hello(*randoms):
    script = Script().hello(Tls(CLIENT_HELLO.messages, random=FIRST))
    for random in randoms:
        again = initial(Crypto(0, 300, bytes(6) + random), dcid=OPENING_ID)
        script.client(again)
    return script.evidence().left


def test_the_secrets_of_a_second_hello_are_repeated_under_the_first():
    keylog = line(SECOND, "22") + line(OTHER, "33")
    assert keylogs.under_first_hellos(keylog, saying_hello(SECOND)) == line(FIRST, "22")
    assert keylogs.under_first_hellos(line(FIRST), saying_hello(FIRST)) == ""
