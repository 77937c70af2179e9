// Lets `npm test`, `npm run demo` and an install from git work in a fresh clone. Plain JavaScript, since it runs before
// anything is installed.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { basename } from 'node:path';

/** @type {(file: string) => number} */
const modifiedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @type {(command: string) => void} */
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

// npm has by now replaced the installation with a link to its temporary clone, which it is about to delete.
const { npm_config_global: isGlobal, npm_config_install_links: copies } = process.env;
if (isGlobal === 'true' && copies !== 'true' && basename(process.cwd()).startsWith('git-clone')) {
  console.error('npm cannot install globally from git in this way. Add --install-links to the same command.');
  process.exit(1);
}
if (modifiedAt('node_modules/.package-lock.json') < modifiedAt('package-lock.json')) {
  console.error('Installing npm packages…');
  run('npm ci --include=dev --ignore-scripts --global=false');
}
console.error('Building…');
run('npm run --silent build');
