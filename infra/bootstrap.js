// Lets `npm test` and `npm run demo` work in a fresh clone. Plain JavaScript, since it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

/** @type {(file: string) => number} */
const modifiedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @type {(command: string) => void} */
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

if (modifiedAt('node_modules/.package-lock.json') < modifiedAt('package-lock.json')) {
  console.error('Installing npm packages…');
  run('npm ci --include=dev --ignore-scripts --global=false');
}
console.error('Building…');
run('npm run --silent build');
