import { Menu as MenuIcon, Search, WifiOff, Wind } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Link, useLocation } from "wouter";
import { useCan } from "@/data/caller";
import { navigate } from "@/data/location";
import { watchStatus } from "@/data/watch";
import { lazy } from "@/kit/lazy";
import { Menu, MenuItem } from "@/kit/Menu";
import { useIsPhone } from "@/kit/useIsPhone";
import { Account } from "./Account";
import { Boundary } from "./Boundary";
import styles from "./Frame.module.css";
import { SECTIONS } from "./pages";

const SearchDialog = lazy(() => import("./SearchDialog"), null);

export function Frame({ children }: { children: ReactNode }) {
  const can = useCan();
  const sections = SECTIONS.filter(({ allowed }) => allowed(can));
  const current = `/${useLocation()[0].split("/")[1]}`;
  const isPhone = useIsPhone();
  const [isSearching, setSearching] = useState(false);

  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (!opensSearch(event)) return;
      event.preventDefault();
      setSearching(true);
    }
    // Fetched now, so that no key that follows the shortcut is lost.
    void SearchDialog.preload();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  return (
    <div className={styles.frame}>
      <a href="#main" className={styles.skip}>
        Skip to the content
      </a>
      <nav aria-label="Main" className={styles.bar}>
        {isPhone && (
          <Menu
            align="start"
            trigger={
              <button type="button" aria-label="Pages" className={styles.item}>
                <MenuIcon size={18} />
              </button>
            }
          >
            {sections.map(({ label, href, icon }) => (
              <MenuItem key={href} icon={icon} onSelect={() => navigate(href)}>
                {label}
              </MenuItem>
            ))}
          </Menu>
        )}
        <Link href="/" className={styles.brand}>
          <span>
            <Wind size={16} />
          </span>
          Tradewind
        </Link>
        <button
          type="button"
          aria-label="Search"
          aria-keyshortcuts="/ Control+K Meta+K"
          className={`${styles.item} ${styles.search}`}
          onClick={() => setSearching(true)}
        >
          <Search size={16} />
          {!isPhone && (
            <>
              Search<kbd>/</kbd>
            </>
          )}
        </button>
        {!isPhone && (
          <div className={styles.links}>
            {sections.map(({ label, href, icon: Icon }) => (
              <Link
                key={href}
                href={href}
                className={styles.item}
                aria-current={href === current ? "page" : undefined}
              >
                <Icon size={16} />
                {label}
              </Link>
            ))}
          </div>
        )}
        <Account />
      </nav>
      <main id="main" tabIndex={-1} className={styles.main}>
        {watchStatus.use() === "broken" && (
          <p role="status" className={styles.offline}>
            <WifiOff size={15} />
            Live updates are interrupted, so this page may be out of date. Reconnecting…
          </p>
        )}
        {children}
        {isSearching && (
          <Boundary>
            <SearchDialog onClose={() => setSearching(false)} />
          </Boundary>
        )}
      </main>
    </div>
  );
}

function opensSearch(event: KeyboardEvent): boolean {
  if (event.ctrlKey || event.metaKey) return event.key === "k";
  // The path's first element, since the code editor is in a shadow root.
  const target = event.composedPath()[0] as HTMLElement;
  const isTyping =
    target.isContentEditable ||
    target.matches("textarea, input:not([type=checkbox], [type=radio])");
  return event.key === "/" && !isTyping;
}
