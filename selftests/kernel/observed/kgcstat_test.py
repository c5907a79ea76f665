# SPDX-License-Identifier: GPL-2.0
"""usage: kgcstat_test.py KGCSTAT SUBJECT DIRECTORY. Prints "CASE: ok" or "CASE: why not".

kgcstat is loaded once and entered through its main(), since Python starts slowly here.
"""

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
from xml.etree import ElementTree

KGCSTAT, SUBJECT, WORK = sys.argv[1:]
SHOWN_NAME = r'<b>&"\x1b[2J\xff'
NOBODY = 65534

tool = {'__name__': 'kgcstat', '__file__': KGCSTAT}
with open(KGCSTAT) as source:
    exec(compile(source.read(), KGCSTAT, 'exec'), tool)


def kgcstat(*words, status=0):
    sys.argv = ['kgcstat', *map(str, words)]
    output = io.StringIO()
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            tool['main']()
    except SystemExit as end:
        code = end.code
    if isinstance(code, str):
        output.write(code)
        code = 1
    assert code == status, (words, code, output.getvalue())
    return output.getvalue()


def texts(path):
    return [text.text for text in ElementTree.parse(path).iterfind('{*}text')]


def lists_heaps(pid):
    row, = (line for line in kgcstat().splitlines() if line.split()[0] == str(pid))
    assert row.split()[4] == '256M' and row.endswith(SHOWN_NAME), row
    heap, = (heap for heap in json.loads(kgcstat('--json')) if heap['pid'] == pid)
    assert heap['max_bytes'] == 256 << 20 and heap['delays']['refill']['count'], heap


def follows_a_heap(pid):
    lines = kgcstat(pid, 0.01, 3).splitlines()
    assert [len(line.split()) for line in lines] == [10] * 4, lines
    assert lines[1].split()[3] != '0' and lines[2].split()[3] == '0', lines
    first, second = map(json.loads, kgcstat(pid, 0.01, 2, '--json').splitlines())
    assert first['age_ns'] < second['age_ns']


def shows_a_stall_that_has_not_ended(pid):
    assert json.loads(kgcstat(pid, '--json'))['stalled_threads'] == 0
    sample = tool['Heap'](pid).first
    sample.counters['stalled_threads'] = 2
    assert tool['interval_row'](sample, sample)[8] == 2


def counts_types(pid):
    top = json.loads(kgcstat('--types', '--json', pid))['types'][0]
    assert 2000 <= top['objects'] < 2100 and 'node' in top['name'], top
    assert kgcstat('--types', pid).splitlines()[1].endswith(top['name'])


def shows_paths_from_a_pin(pid):
    answer = json.loads(kgcstat('--why', 'struct holder', '--json', pid))
    path, = answer['paths']
    assert (path['root'], path['objects'], path['bytes']) == ('pins', 1, 48), path
    # A stale word on the main thread's stack may hold the end of the list.
    assert 48 < path['retained'] < 2100 * 56, path
    # The weak slot and the tagged one lead into the middle of the list, and only one counts.
    paths = json.loads(kgcstat('--why', 'node', '--json', pid))['paths'][:2]
    assert [(path['objects'], path['steps'][1]['field']) for path in paths] == [
        (1500, 'strong'), (500, 'tagged')], paths


def writes_a_snapshot_whose_names_stay_text(pid):
    with open(f'{WORK}/a.heapsnapshot', 'w') as file:
        file.write('an older and longer file' * 50000)
    kgcstat('--snapshot', f'{WORK}/a.heapsnapshot', pid)
    with open(f'{WORK}/a.heapsnapshot') as file:
        snapshot = json.load(file)
    assert snapshot['nodes'][1::6].count(snapshot['strings'].index('struct node')) >= 2000
    name = f'stack of thread {pid} (<b>&"?[2J?)'
    assert name in snapshot['strings'], snapshot['strings']
    assert name in kgcstat('--why', 'bytes', pid)


def finds_the_leak_in_the_cache(pid):
    command = [os.path.join(os.path.dirname(SUBJECT), 'leaky-cache'), '--port', '0']
    with subprocess.Popen(command, stdout=subprocess.PIPE) as cache:
        try:
            port = int(cache.stdout.readline().split(b':')[1])
            with socket.create_connection(('127.0.0.1', port)) as client:
                client.sendall(b''.join(b'SET key%02d value\r\n' % (i % 50) for i in range(1000)))
                assert client.makefile('rb').read(5000) == b'+OK\r\n' * 1000
            top = kgcstat('--types', cache.pid).splitlines()[1]
            lines = kgcstat('--why', 'entry', cache.pid).splitlines()
        finally:
            cache.kill()
    assert top.endswith('struct entry'), top
    lines = [' '.join(line.split()) for line in lines]
    # Of 1000 entries, the table has the last 50. Those that were replaced may lead to some.
    assert 950 <= int(lines[1].split()[0]) < 1000 and lines[1].endswith('KGC_ROOT history'), lines
    assert lines[2] == '-> struct undo, and more through older', lines
    assert lines[3].startswith('replaced -> struct entry'), lines
    assert lines[4].endswith('pins') and lines[5] == '-> struct store', lines
    assert lines[6] == 'shards[].table -> struct table', lines
    assert lines[7].startswith('buckets[].entry -> struct entry'), lines
    assert lines[-1] == '1000 39.1K 39.1K (total)', lines


def draws_a_process_whose_name_stays_text(pid):
    kgcstat('--picture', f'{WORK}/a.svg', pid, 0.01, 3)
    assert f'{SHOWN_NAME} (PID {pid})' in texts(f'{WORK}/a.svg')
    kgcstat('--picture', f'{WORK}/a.html', pid, 0.01, 1)
    with open(f'{WORK}/a.html') as file:
        page = file.read()
    assert page.startswith('<!DOCTYPE html>') and '<b>' not in page


def draws_a_command_and_passes_its_status_on(pid):
    kgcstat('--picture', f'{WORK}/b.svg', '--', SUBJECT, 'run', status=3)
    assert 'Memory' in texts(f'{WORK}/b.svg')
    assert ElementTree.parse(f'{WORK}/b.svg').findall('{*}path[@fill-opacity]')


def lists_the_members_of_a_shared_heap(pid):
    command = [os.path.join(os.path.dirname(SUBJECT), 'leaky-cache'), '--port', '0',
               '--processes', '2']
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as cache:
        try:
            workers = {int(cache.stderr.readline().split()[-1]) for _ in range(2)}
            while len(members := json.loads(kgcstat('--members', '--json', cache.pid))) < 3:
                pass
            rows = [line.split() for line in kgcstat('--members', cache.pid).splitlines()]
        finally:
            cache.kill()
    assert {member['pid'] for member in members} == {cache.pid, *workers}, members
    assert len(rows) == 4 and rows[1] == [str(cache.pid), 'leaky-cache'], rows


def explains_mistakes(pid):
    for words, status, message in (
            (['--bogus'], 2, 'unrecognized'), (['12x'], 2, 'not a positive whole number'),
            ([pid, 'nan'], 2, 'not from'), (['--types'], 2, 'takes a PID'),
            ([2 ** 31 - 1], 1, 'there is no process'), ([os.getpid()], 1, 'has no kgc heap'),
            (['--why', 'node'], 2, 'takes a PID'), (['-t', '-w', 'node', pid], 2, 'choose one'),
            (['--why', 'nod', pid], 1, 'has no type "nod"'),
            (['--snapshot', '/dev/full', pid], 1, 'No space left'),
            (['-p', f'{WORK}/no/c.svg', pid], 1, 'No such file'),
            (['-p', f'{WORK}/c.svg', '--', 'true'], 1, 'ended before a heap')):
        assert message in kgcstat(*words, status=status), words
    assert not os.path.exists(f'{WORK}/c.svg')


def shows_another_user_nothing(pid):
    os.seteuid(NOBODY)
    try:
        assert 'no permission' in kgcstat(pid, status=1)
        assert json.loads(kgcstat('--json')) == []
    finally:
        os.seteuid(0)


def main():
    ready, output = os.pipe()
    pid = os.posix_spawn(SUBJECT, [SUBJECT, 'wait'], os.environ,
                         file_actions=[(os.POSIX_SPAWN_DUP2, output, 1)])
    os.close(output)
    assert os.read(ready, 16) == b'ready\n'
    for case in (lists_heaps, follows_a_heap, shows_a_stall_that_has_not_ended, counts_types,
                 shows_paths_from_a_pin, writes_a_snapshot_whose_names_stay_text,
                 finds_the_leak_in_the_cache, draws_a_process_whose_name_stays_text,
                 draws_a_command_and_passes_its_status_on, explains_mistakes,
                 lists_the_members_of_a_shared_heap, shows_another_user_nothing):
        try:
            case(pid)
            verdict = 'ok'
        except Exception as error:
            verdict = ascii(error)
        print(f'{case.__name__.replace("_", " ")}: {verdict}', flush=True)
    os.kill(pid, 9)
    os.waitpid(pid, 0)


main()
