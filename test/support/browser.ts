import { dirname, join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { which } from 'zx/core';
import { locate } from '../../infra/servers/install.js';

// conda-forge has no Chromium, and its Firefox expects these libraries from the system.
const FIREFOX = {
  name: 'firefox',
  variable: 'DBABOT_BROWSER',
  packages: ['firefox', 'gtk3', 'alsa-lib', 'dbus', 'nss', 'xorg-libxtst', 'fonts-conda-forge'],
  executable: 'firefox',
};

export async function findBrowser() {
  for (const name of process.env.DBABOT_BROWSER ? [] : ['chromium', 'google-chrome']) {
    const found = await which(name, { nothrow: true });
    if (found) return found;
  }
  return locate(FIREFOX);
}

export async function launchBrowser() {
  const executablePath = await findBrowser();
  if (/firefox/i.test(executablePath)) {
    const env = { ...process.env, LD_LIBRARY_PATH: join(dirname(executablePath), '..', 'lib') };
    return puppeteer.launch({ browser: 'firefox', executablePath, env });
  }
  const quiet = ['--disable-gpu', '--disable-quic', '--disable-component-update'];
  // Over a pipe, the browser also ends when this process is killed.
  return puppeteer.launch({
    executablePath,
    pipe: true,
    args: [...quiet, ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])],
  });
}
