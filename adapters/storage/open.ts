import { dispatcherFor } from '../proxy.js';
import { FolderStore } from './folder.js';
import type { Place, Store } from './store.js';

const stores = new WeakMap<Place, Store>();

/** The AWS SDK is loaded on first use, since the bot and many workers never need it. */
export async function openStore(place: Place): Promise<Store> {
  if ('folder' in place) return new FolderStore(place.folder);
  const { BucketStore } = await import('./s3.js');
  const { endpoint = 'https://s3.amazonaws.com', proxy } = place.s3;
  const store = stores.get(place) ?? new BucketStore(place.s3, await dispatcherFor(endpoint, proxy));
  stores.set(place, store);
  return store;
}
