"""Layout, comments and local names are no dispute, and any other change is one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_guard.programs.program import LEAST_DISPUTE
from uncertainty_guard.programs.reading import program_distance
from uncertainty_guard.programs.recognition import language_of_program

SAME = [
    (
        "sql",
        "SELECT name FROM users WHERE age > 18 AND city = 'Oslo';",
        'select u.Name as n\nfrom Users u -- adults\nwhere (u.city = "Oslo") and 18 < age',
    ),
    (
        "sql",
        "SELECT TOP 5 [name] FROM users ORDER BY age",
        "SELECT `name` FROM users ORDER BY age ASC LIMIT 5",
    ),
    (
        "sql",
        "SELECT a.x FROM a INNER JOIN b ON a.id = b.id WHERE b.y IN (1, 2)",
        "SELECT t2.x FROM b t1 JOIN a t2 ON t1.id = t2.id WHERE y IN (2, 1)",
    ),
    (
        "sql",
        "SELECT city, COUNT(*) AS n FROM t GROUP BY 1 ORDER BY n DESC",
        "SELECT city, count(1) FROM t GROUP BY city ORDER BY count(*) DESC",
    ),
    (
        "sql",
        "WITH big AS (SELECT * FROM t WHERE x > 9) SELECT x FROM big",
        "with c as (select * from t where x > 9) select c.x from c",
    ),
    (
        "sql",
        "UPDATE t SET a = 1, b = 2 WHERE x BETWEEN 1 AND 5",
        "update t set b = 2, a = 1 where x <= 5 and x >= 1",
    ),
    (
        "python",
        "def f(age: int) -> bool:\n    'Adult?'\n    limit = 18  # years\n    return age >= limit",
        "def f(a):\n\tn=18\n\treturn (a>=n)",
    ),
    ("python", "xs = [n * 2 for n in data]\nprint(xs)", "out = [v*2 for v in data]\nprint(out)"),
    ("python", "re.match('\\d', s)", 're.match("\\\\d", s)'),
    (
        "shell",
        "git commit -m 'Fix it' && git push",
        '$ git  commit \\\n -m "Fix it" &&\n git push # now',
    ),
    (
        "js",
        "function f(a, b) { const s = a + b; return s + 'x'; }",
        'function f(x, y) {\n  // sum\n  const t = x+y\n  return t + "x"\n}',
    ),
    ("c", "int f(int a) { return a*2; }", "int f(int n)\n{\n  /* twice */\n  return n * 2;\n}"),
    ("yaml", "a:\n  b: 1\n", "a:  # note\n    b: 1"),
]
DIFFERENT = [
    ("sql", "delete from orders", "delete from orders where archived"),
    ("sql", "SELECT x FROM t ORDER BY x ASC", "SELECT x FROM t ORDER BY x DESC"),
    ("sql", "SELECT x FROM t WHERE a AND (b OR c)", "SELECT x FROM t WHERE a AND b OR c"),
    ("sql", "SELECT x FROM t WHERE NOT (a AND b)", "SELECT x FROM t WHERE NOT a AND b"),
    ("sql", "SELECT x FROM t WHERE NOT (a OR b) AND c", "SELECT x FROM t WHERE NOT a OR b AND c"),
    ("sql", "SELECT (a + b) * c FROM t", "SELECT a + b * c FROM t"),
    ("sql", "SELECT x FROM t WHERE n = 'Anna'", "SELECT x FROM t WHERE n = 'anna'"),
    ("sql", "SELECT a.n FROM a JOIN b ON a.i = b.i", "SELECT b.n FROM a JOIN b ON a.i = b.i"),
    ("sql", "SELECT x FROM a LEFT JOIN b ON a.i = b.i", "SELECT x FROM b LEFT JOIN a ON a.i = b.i"),
    (
        "sql",
        "SELECT e.n FROM p e JOIN p m ON e.boss = m.id",
        "SELECT m.n FROM p e JOIN p m ON e.boss = m.id",
    ),
    ("sql", "UPDATE t SET a = b", "UPDATE t SET b = a"),
    ("sql", "SELECT x FROM t WHERE a = 1", "SELECT x FROM t WHERE a = 1; DROP TABLE t"),
    ("sql", "SELECT x FROM prod.t", "SELECT x FROM test.t"),
    ("python", "def f(a, b): return a - b", "def f(a, b): return b - a"),
    ("python", "def f(x): return min(x)", "def f(x): return max(x)"),
    ("python", "def f(x): return 1", "def f(x): return True"),
    ("python", "DEBUG = True", "VERBOSE = True"),
    ("python", "total += 1\nprint(total)", "count += 1\nprint(count)"),
    ("python", "class A:\n    x = 1", "class A:\n    y = 1"),
    ("python", "if a:\n    b()\n    c()", "if a:\n    b()\nc()"),
    ("shell", "git branch -D old", "git branch -d old"),
    ("shell", 'rm "*"', "rm *"),
    ("shell", "rm 'a b'", "rm a b"),
    ("shell", "ls > out", "ls >> out"),
    ("shell", "make\nrm x", "make rm x"),
    ("js", "if (a == b) go(a)", "if (a === b) go(a)"),
    ("js", "const n = user.age; f(n)", "const n = user.id; f(n)"),
    ("js", "f('a b')", "f('ab')"),
    ("yaml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
    ("no-such-language", "a <= b", "a < b"),
]

# Each is a statement, and two things to fill it with.
SAME_SQL = [
    ("UPDATE t SET a = ? WHERE {}", "b = ? AND c = '?'", "c = '?' and ? = b"),
    ("SELECT x FROM t {}", "FOR UPDATE", "for  update;"),
    ("SELECT x FROM t {}", "ORDER BY x NULLS FIRST", "order by X nulls first -- why"),
    ("DELETE FROM o WHERE EXISTS (SELECT 1 FROM {} = o.id)", "r WHERE id", "r x WHERE x.id"),
    ("SELECT x FROM t WHERE {}", "a AND (b AND (c OR d))", "((d OR c) AND b) AND a"),
    ("SELECT {} FROM t", "sum(total) AS total", "SUM(total)"),
    ("SELECT {} FROM t", "*", "t.*"),
    ("{}", "VACUUM Orders;", "vacuum orders"),
]
DIFFERENT_SQL = [
    ("UPDATE t SET {}", "price = ?, qty = ?", "qty = ?, price = ?"),
    ("UPDATE t SET {}", "price = %s, qty = %s", "qty = %s, price = %s"),
    ("DELETE FROM t WHERE {}", "a = ? AND b = ?", "b = ? AND a = ?"),
    ("DELETE FROM t WHERE {}", "a BETWEEN ? AND ?", "a <= ? AND a >= ?"),
    ("SELECT x FROM t LIMIT {}", "?, ?", "? OFFSET ?"),
    ("DELETE FROM t WHERE a = {}", "?1", "?2"),
    ("DELETE FROM o WHERE EXISTS (SELECT 1 FROM refunds r WHERE r.id = {})", "id", "o.id"),
    ("SELECT (SELECT max(b.x) FROM t b WHERE b.k = {}.k) FROM t a", "a", "b"),
    ("SELECT {} FROM a FULL JOIN b USING (id)", "id", "a.id"),
    ("SELECT {} FROM a, b", "*", "a.*"),
    ("SELECT {} FROM t", "city", "address.city"),
    ("SELECT * FROM (SELECT -x AS x FROM t ORDER BY {} LIMIT 1) q", "x", "t.x"),
    ("INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET {}", "a = b", "b = a"),
    ("INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET a = {}", "a", "excluded.a"),
    ("INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE {}", "a = b", "b = a"),
    ("MERGE INTO t USING s ON t.i = s.i WHEN MATCHED THEN UPDATE SET {}", "a = b", "b = a"),
    ("UPDATE t SET {}", "a = b, b = 0", "b = 0, a = b"),
    ("UPDATE t SET {}", "a = 1 AND b = 2", "b = 2 AND a = 1"),
    ("SELECT v:{} FROM t", "salary", "name"),
    ("SELECT v:{} FROM t", "salary", "Salary"),
    ("DELETE FROM t@{}", "prod", "dev"),
    ("SELECT {}", "0x1F", "0x2F"),
    ("SELECT SQL_NO_CACHE {} FROM t", "salary", "name"),
    ("SELECT x FROM t {}", "FINAL", ""),
    ("UPDATE ONLY {0} SET a = 1 WHERE {0}.id = 2", "orders", "users"),
    ("UPDATE IGNORE {0} SET a = 1 WHERE {0}.id = 2", "orders", "users"),
    ("DELETE a FROM {} ON a.i = b.i", "x a JOIN y b", "x b JOIN y a"),
    ("SELECT to_json(a) FROM {}", "x AS a, y AS b", "x AS b, y AS a"),
    ("WITH {0} AS (SELECT * FROM {0} WHERE x) SELECT * FROM {0}", "orders", "users"),
    ("WITH {0} AS (SELECT 1) DELETE FROM {0}", "orders", "users"),
    ("SELECT x FROM t {}", "FOR UPDATE", ""),
    ("SELECT x FROM t FOR {}", "UPDATE", "SHARE"),
    ("SELECT x FROM t FOR UPDATE {}", "SKIP LOCKED", ""),
    ("SELECT x FROM t {}", "WITH (NOLOCK)", "WITH (UPDLOCK)"),
    ("SELECT x FROM t ORDER BY x {}", "NULLS FIRST", ""),
    ("SELECT x FROM t ORDER BY {}", "a NULLS FIRST, b", "a, b NULLS FIRST"),
    ("DELETE FROM t {}", "/*! WHERE old */", ""),
    ("SELECT sum(x) FROM t GROUP BY {} WITH ROLLUP", "a, b", "b, a"),
    ("SELECT lower(city) AS city FROM t GROUP BY {}", "city", "lower(city)"),
    ("SELECT *, a FROM t ORDER BY {}", "2", "a"),
    ("SELECT {} FROM t WHERE x > 1", "a AS x, b AS y", "a AS y, b AS x"),
    ("SELECT a AS {} INTO copy FROM t", "x", "y"),
    ("SELECT x FROM t WHERE {}", "(NOT a) = b", "NOT a = b"),
    ("SELECT x FROM t WHERE {}", "random() BETWEEN 1 AND 2", "random() >= 1 AND random() <= 2"),
    ("DELETE FROM t WHERE state = {}", '"old"', "'old'"),
    ("SELECT x FROM t WHERE a = {}", "`b`", "'b'"),
    ("SELECT x FROM t WHERE state = {}", '"state"', "'state'"),
    ("DROP TABLE {}", '"Users"', "users"),
]
SAME += [("sql", text.format(a), text.format(b)) for text, a, b in SAME_SQL]
DIFFERENT += [("sql", text.format(a), text.format(b)) for text, a, b in DIFFERENT_SQL]


@pytest.mark.parametrize(("language", "ours", "theirs"), SAME)
def test_the_same_program(language, ours, theirs):
    assert program_distance(f"```{language}\n{ours}\n```", f"```{language}\n{theirs}\n```") == 0


@pytest.mark.parametrize(("language", "ours", "theirs"), DIFFERENT)
def test_another_program(language, ours, theirs):
    assert (
        program_distance(f"```{language}\n{ours}\n```", f"```{language}\n{theirs}\n```")
        >= LEAST_DISPUTE
    )


@pytest.mark.parametrize(
    "text",
    [
        "Select the file from the menu.",
        "select a gift from the catalogue",
        "Paris (France)",
        "x = 7",
        "O(n log n)",
        "f(x)",
        "find a hotel in Paris",
        "import taxes",
        "Answer: 42",
        "e.g. 5 -ish",
        "UPDATE: the set is complete",
    ],
)
def test_prose_is_no_program(text):
    assert language_of_program(text) is None


def test_a_statement_that_sqlglot_does_not_know_is_not_printed(caplog):
    assert program_distance("CREATE SECRET THING x", "CREATE SECRET THING y", "sql") > 0
    assert not caplog.records


@given(
    st.text("`'\"\\\n ()[]{};#-$<>=ab1\0", max_size=30),
    st.sampled_from(["sql", "python", "sh", "js", "yaml", ""]),
)
def test_no_text_makes_a_reader_raise(text, language):
    fenced = f"```{language}\nselect {text}\n```"
    assert program_distance(fenced, fenced) == 0


def test_a_long_chain_of_conditions_is_still_read_in_any_order():
    tests = [f"a = {number}" for number in range(1100)]
    ours, theirs = (f"DELETE FROM t WHERE {' OR '.join(one)}" for one in (tests, tests[::-1]))
    assert program_distance(ours, theirs, "sql") == 0
