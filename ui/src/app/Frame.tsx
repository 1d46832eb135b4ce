import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useCan } from "@/data/caller";
import styles from "./Frame.module.css";
import { SECTIONS } from "./pages";

export function Frame({ children }: { children: ReactNode }) {
  const can = useCan();
  const section = `/${useLocation()[0].split("/")[1]}`;
  return (
    <div className={styles.frame}>
      <nav aria-label="Main" className={styles.sidebar}>
        {SECTIONS.filter(({ needs }) => !needs || can(needs)).map(({ label, href, icon: Icon }) => (
          <Link
            key={href}
            href={href}
            className={styles.link}
            aria-current={href === section ? "page" : undefined}
          >
            <Icon size={16} />
            {label}
          </Link>
        ))}
      </nav>
      <main className={styles.main}>{children}</main>
    </div>
  );
}
