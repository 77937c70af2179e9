// Runs mysqlsh or its stand-in, and freezes it at the line of its output that the test has asked for.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const [folder, program, ...args] = process.argv.slice(2);
const wish = join(folder, 'freeze-at');
if (existsSync(join(folder, 'do-nothing'))) process.exit(0);

const child = spawn(program, args, { stdio: ['inherit', 'inherit', 'pipe'] });
createInterface(child.stderr).on('line', (line) => {
  console.error(line);
  if (!existsSync(wish) || !line.includes(readFileSync(wish, 'utf8'))) return;
  child.kill('SIGSTOP');
  rmSync(wish);
  writeFileSync(join(folder, 'frozen'), String(child.pid));
});
child.on('close', (code) => process.exit(code ?? 1));
